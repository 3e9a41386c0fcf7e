"""`auto` from Parquet to scores at ten million nodes and 50 million links, beside the same job at a million."""

from benchmarks.results import Figure
from benchmarks.whole_job import loss, measure, tables, warm_up, write_job

JOB = "churned", "auto"


def run(sizes):
    warm_up([JOB])
    seconds = []
    for size in max(sizes), 10 * max(sizes):
        with tables(size) as folder:
            command, database = write_job(folder, *JOB)
            taken, memory = measure(command)
            seconds.append(taken)
            yield Figure(f"{size:,} nodes: seconds", taken)
            yield Figure(f"{size:,} nodes: peak GB", memory, at_most=12)
            yield Figure(f"{size:,} nodes: log loss", loss(database, JOB[0]))
    yield Figure("ten times the nodes: times the seconds", seconds[1] / seconds[0], at_most=13)
