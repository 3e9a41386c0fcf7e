"""A scalar as a vector, for the loops that are spelt in LLVM's types."""

from llvmlite import ir


def emit_splat(builder: ir.IRBuilder, scalar: ir.Value, lanes: int) -> ir.Value:
    word = ir.IntType(32)
    single = builder.insert_element(ir.VectorType(scalar.type, lanes)(None), scalar, word(0))
    return builder.shuffle_vector(single, single, ir.VectorType(word, lanes)([0] * lanes))
