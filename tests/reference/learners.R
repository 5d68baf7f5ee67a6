# Makes learners.json: Rscript tests/reference/learners.R
suppressMessages({library(survival); library(prodlim); library(geepack); library(jsonlite)})
set.seed(4)
n <- 120; horizon <- 4
x1 <- round(rnorm(n), 2); x2 <- rbinom(n, 1, 0.4)
latent <- cbind(rexp(n, 0.12 * exp(0.6 * x1)), rexp(n, 0.15 * exp(0.5 * x1 + 0.6 * x2)), rexp(n, 0.08))
event <- apply(latent, 1, which.min) - 1

answers <- function(time) {
  pseudo <- jackknife(prodlim(Hist(time, event) ~ 1), times = horizon, cause = 1)[, 1]
  gee <- geese(pseudo ~ x1 + x2, id = seq_len(n), mean.link = "cloglog", corstr = "independence",
               scale.fix = TRUE, b = c(-1, 0, 0), control = geese.control(epsilon = 1e-12, maxit = 500))
  # Censorings before the horizon are moved just past tied events.
  lost <- event == 0 & time < horizon
  clock <- pmin(time, horizon) + 1e-4 * lost
  cox <- coxph(Surv(clock, lost) ~ x1 + x2, ties = "efron", eps = 1e-11)
  list(time = time, coef = unname(gee$beta), se = sqrt(diag(gee$vbeta)),
       cox_weights = ifelse(lost, 0, exp(predict(cox, type = "expected"))))
}

shared <- matrix(rnorm(60 * 2), 60)
items <- round(cbind(shared[, c(1, 1, 1, 2, 2)], shared %*% c(0.5, 0.5), 0) + rnorm(60 * 7, sd = 0.8), 2)
pca <- eigen(cor(items)); large <- pca$values > 1
loadings <- varimax(pca$vectors[, large] %*% diag(sqrt(pca$values[large])), eps = 1e-14)$loadings

time <- apply(latent, 1, min)
writeLines(toJSON(list(
  horizon = horizon, x1 = x1, x2 = x2, event = event,
  untied = answers(round(time, 3) + 0.001), tied = answers(ceiling(time * 2) / 2),
  items = items, loadings = unclass(loadings),
  vif = sapply(1:7, function(j) 1 / (1 - summary(lm(items[, j] ~ items[, -j]))$r.squared))
), digits = 10, auto_unbox = TRUE), "tests/reference/learners.json")
