# Reads named models as JSON on standard input, and prints lmrob's fit of each.
library(robustbase)
library(jsonlite)

SEEDS <- 1:8
# formulaic's name for a categorical term, so that both sides read one formula.
C <- factor

biweight_constant <- function(efficiency) {
  normal_mean <- function(f, k) integrate(function(u) f(u) * dnorm(u), -k, k, rel.tol = 1e-12)$value
  shortfall <- function(k) {
    slope <- normal_mean(function(u) Mpsi(u, k, "bisquare", deriv = 1), k)
    slope^2 / normal_mean(function(u) Mpsi(u, k, "bisquare")^2, k) - efficiency
  }
  round(uniroot(shortfall, c(2, 8), tol = 1e-12)$root, 6)
}

# With some seeds lmrob keeps the S residuals of another candidate than its S coefficients. Its standard
# errors rest on those residuals, and then differ from seed to seed at one and the same optimum.
stray_residuals <- function(fit) {
  if (is.null(fit$init.S)) return(0)
  own <- model.response(fit$model) - model.matrix(fit) %*% fit$init.S$coefficients
  max(abs(own - fit$init.S$residuals)) / fit$scale
}

# The search is random, so the fit with the smallest S-scale over several seeds stands for the optimum.
best_fit <- function(model) {
  table <- as.data.frame(model$table)
  if (is.null(table$weight)) table$weight <- 1
  control <- lmrob.control(
    method = model$method, nResample = 3000, best.r.s = 10, k.max = 10000, max.it = 10000,
    refine.tol = 1e-11, rel.tol = 1e-11, scale.tol = 1e-13, maxit.scale = 10000
  )
  if (model$efficiency != 0.95) control$tuning.psi <- biweight_constant(model$efficiency)
  fits <- lapply(SEEDS, function(seed) {
    set.seed(seed)
    lmrob(as.formula(model$formula), table, weights = weight, control = control)
  })
  scales <- sapply(fits, function(fit) fit$scale)
  best <- fits[scales <= min(scales) * (1 + 1e-10)]
  best[[which.min(sapply(best, stray_residuals))]]
}

describe <- function(fit) {
  stopifnot(fit$converged)
  summarised <- summary(fit)
  list(
    terms = I(names(coef(fit))),
    estimate = I(unname(coef(fit))),
    std_error = I(unname(summarised$coefficients[, "Std. Error"])),
    scale = fit$scale,
    r_squared = summarised$r.squared,
    fitted = signif(unname(fitted(fit)), 8)
  )
}

models <- fromJSON(file("stdin"))
made_by <- paste0("robustbase ", packageVersion("robustbase"), " on R ", getRversion())
fits <- lapply(models, function(model) describe(best_fit(model)))
cat(toJSON(list(made_by = made_by, fits = fits), auto_unbox = TRUE, digits = I(10)))
