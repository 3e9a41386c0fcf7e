# Times spatialreg's lag fit on the binary files in a folder, and prints the seconds, rho and its standard error.
suppressMessages(library(spatialreg))
arguments <- commandArgs(trailingOnly = TRUE)
read <- function(name, what, size) {
  path <- file.path(arguments[1], name)
  readBin(path, what, file.size(path) / size, size)
}
starts <- read("starts", "integer", 4)
n <- length(starts) - 1
neighbours <- unname(split(read("neighbours", "integer", 4) + 1L, factor(rep(seq_len(n), diff(starts)), seq_len(n))))
neighbours <- structure(neighbours, class = "nb", region.id = as.character(seq_len(n)), sym = arguments[2] == "undirected")
weights <- spdep::nb2listw(neighbours)
data <- data.frame(y = read("target", "double", 8), matrix(read("features", "double", 8), n, byrow = TRUE))
set.seed(0)
seconds <- system.time(fit <- lagsarlm(y ~ ., data, weights, method = "MC"))[["elapsed"]]
cat(seconds, sprintf("%.10f", fit$rho), fit$rho.se, "\n")
