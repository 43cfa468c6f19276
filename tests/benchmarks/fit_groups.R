# Fits equal groups one by one with an R fitter, and prints the seconds and the scale of each.
# The request names a file of doubles, row by row: y, then the design.
library(robustbase)
library(jsonlite)

request <- fromJSON(file("stdin"))
doubles <- readBin(request$path, "double", file.size(request$path) / 8)
table <- matrix(doubles, ncol = request$columns, byrow = TRUE)
control <- lmrob.control()
fitter <- switch(request$fitter,
  lmrob = function(x, y) lmrob.fit(x, y, control, bare.only = TRUE),
  rlm = function(x, y) MASS::rlm(x, y, method = "MM")
)
invisible(loadNamespace("MASS"))

fit_group <- function(group) {
  rows <- (group - 1) * request$rows + seq_len(request$rows)
  x <- table[rows, -1, drop = FALSE]
  y <- table[rows, 1]
  started <- Sys.time()
  fit <- suppressWarnings(fitter(x, y))
  seconds <- as.numeric(Sys.time() - started, units = "secs")
  scale <- if (request$fitter == "lmrob") fit$scale else fit$s
  list(seconds = seconds, scale = scale, beyond = I(rows[abs(fit$residuals) > request$cutoff * scale] - 1))
}

set.seed(1)
cat(toJSON(lapply(seq_len(nrow(table) / request$rows), fit_group), auto_unbox = TRUE, digits = NA))
