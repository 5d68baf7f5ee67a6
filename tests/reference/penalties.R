# Makes penalties.json: Rscript tests/reference/penalties.R
suppressMessages({library(survival); library(glmnet); library(jsonlite)})
set.seed(11)
n <- 150; p <- 6
X <- round(matrix(rnorm(n * p), n) + rnorm(n, sd = 0.7), 2) * rep(c(1, 10, 1, 0.5, 1, 1), each = n)
latent <- cbind(rexp(n, 0.1), rexp(n, 0.15 * exp(X %*% c(0.7, -0.05, 0, 0.5, 0, 0))), rexp(n, 0.1 * exp(X[, 3] / 2)))
event <- apply(latent, 1, which.min) - 1
time <- round(apply(latent, 1, min), 5) + 0.01
tied <- ceiling(time * 2) / 2
entry <- round(time * runif(n) * rbinom(n, 1, 0.4), 6); weights <- round(runif(n, 0.3, 3), 1); strata <- rbinom(n, 1, 0.5)
lambda <- c(0.15, 0.05, 0.01)
tight <- list(thresh = 1e-15, maxit = 1e7)
glmnet.control(epsnr = 1e-14, mxitnr = 500, fdev = 0, devmax = 1)

path <- function(y, x = X, ties = "breslow", scaled = lambda, ...) {
  fit <- glmnet(x, y, family = "cox", lambda = scaled, cox.ties = ties, control = tight, ...)
  t(as.matrix(coef(fit)))
}
# Fine-Gray is Cox on weighted rows. glmnet divides by their weight, and we by the number of subjects.
sd <- sqrt(colMeans(scale(X, scale = FALSE)^2)); Z <- scale(X, scale = sd)
rows <- finegray(Surv(time, factor(event)) ~ id, data.frame(time, event, id = seq_len(n)), etype = "1")
fine_gray <- with(rows, path(Surv(fgstart, fgstop, fgstatus), Z[id, ], weights = fgwt, standardize = FALSE,
                             scaled = lambda * n / sum(fgwt), alpha = 0.6))
folds <- rep_len(1:5, n)
cv <- cv.glmnet(Z, Surv(tied, event == 1), family = "cox", foldid = folds, lambda = lambda, standardize = FALSE,
                cox.ties = "breslow", control = tight)

writeLines(toJSON(list(
  X = X, time = time, tied = tied, event = event, entry = entry, weights = weights, strata = strata, lambda = lambda,
  lasso = path(Surv(tied, event == 1)),
  efron = path(Surv(tied, event == 1), ties = "efron"),
  ridge = path(Surv(time, event == 1), alpha = 0),
  observational = path(stratifySurv(Surv(entry, time, event == 1), strata), weights = weights, alpha = 0.5),
  # glmnet scales the factors to average 1.
  spared = path(Surv(time, event == 1), penalty.factor = c(1, 1, 1, 1, 0, 1), scaled = lambda * 5 / 6),
  fine_gray = sweep(fine_gray, 2, sd, "/"),
  largest = glmnet(X, Surv(tied, event == 1), family = "cox", cox.ties = "breslow")$lambda[1],
  folds = folds, cv_deviance = cv$cvm, cv_se = cv$cvsd
), digits = 10, auto_unbox = TRUE), "tests/reference/penalties.json")
