# Rscript ergm.R FOLDER TASK TERMS DIRECTED [STEPS COEFFICIENT ...]
# "speed" prints the proposals in a CPU second, and "fit" the estimates and then their errors.
suppressMessages(library(ergm))
options(cli.progress_show_after = Inf)
arguments <- commandArgs(trailingOnly = TRUE)
nodes <- read.csv(file.path(arguments[1], "nodes.csv"))
links <- as.matrix(read.csv(file.path(arguments[1], "links.csv"))) + 1
graph <- network.initialize(nrow(nodes), directed = as.logical(arguments[4]))
graph <- add.edges(graph, as.list(links[, 1]), as.list(links[, 2]))
for (name in names(nodes)) graph <- set.vertex.attribute(graph, name, nodes[[name]])
model <- as.formula(paste("graph ~", arguments[3]))

if (arguments[2] == "fit") {
  fit <- suppressMessages(ergm(model, eval.loglik = FALSE, control = control.ergm(seed = 1)))
  cat(coef(fit), sqrt(diag(vcov(fit))), "\n")
} else {
  steps <- as.numeric(arguments[5])
  seconds <- function(steps, cache) {
    control <- control.simulate.formula(
      MCMC.burnin = steps, MCMC.interval = 1, MCMC.prop = ~sparse, MCMC.prop.weights = "TNT",
      term.options = list(cache.sp = cache)
    )
    coefficients <- as.numeric(arguments[-(1:5)])
    system.time(simulate(model, coef = coefficients, output = "stats", control = control))[["user.self"]]
  }
  # The time to set up is taken off, and the cache of shared partners is on or off, whichever is quicker.
  seconds(1, TRUE)
  caches <- if (grepl("gwesp|triangle", arguments[3])) c(TRUE, FALSE) else TRUE
  cat(steps / min(sapply(caches, function(cache) seconds(steps, cache) - seconds(1, cache))), "\n")
}
