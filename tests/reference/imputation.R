# Writes imputation.json: what mice and smcfcs give in repeated samples and on one table. Run it from this folder.
suppressMessages({library(survival); library(mice); library(smcfcs); library(mitml); library(parallel)})

# x and z are standard normal with correlation 0.5. tests/methods/test_imputation.py states the same design.
subjects <- function(n, square) {
  z <- rnorm(n); x <- 0.5 * z + sqrt(0.75) * rnorm(n)
  latent <- cbind(pmin(rexp(n, 1 / 20), 10), rexp(n, exp(0.7 * x + square * x^2 + 0.5 * z) / 12),
                  rexp(n, exp(0.3 * x + 0.5 * z) / 15))
  x[runif(n) < plogis(-0.5 + z)] <- NA
  data.frame(time = apply(latent, 1, min), event = max.col(-latent) - 1, x, z)
}

by_mice <- function(d, m, continuous = "norm") {
  wide <- d[-(1:2)]
  for (k in 1:2) {
    wide[[paste0("is", k)]] <- own <- 1 * (d$event == k)
    wide[[paste0("hazard", k)]] <- nelsonaalen(data.frame(time = d$time, own), time, own)
  }
  found <- mice(wide, m, defaultMethod = c(continuous, "logreg", "polyreg", "polr"), printFlag = FALSE)
  lapply(complete(found, "all"), function(one) cbind(d[1:2], one))
}

by_smcfcs <- function(d, m, terms) {
  method <- sapply(d, function(column) if (!anyNA(column)) "" else
    if (!is.factor(column)) "norm" else if (nlevels(column) == 2) "logreg" else "mlogit")
  capture.output(found <- suppressWarnings(
    smcfcs(d, "compet", paste0("Surv(time, event == ", 1:2, ") ~ ", terms), method, m = m, rjlimit = 10000)))
  found$impDatasets
}

fits <- function(tables, terms) lapply(tables, function(d) coxph(as.formula(paste("Surv(time, event == 1) ~", terms)), d))

repeated <- function(square, terms, term, truth, replicates = 300) {
  rows <- mclapply(seq_len(replicates), function(r) {
    set.seed(r); d <- subjects(400, square)
    sapply(list(chained = by_mice(d, 5), compatible = by_smcfcs(d, 5, terms)), function(tables) {
      pooled <- summary(pool(fits(tables, terms)), conf.int = TRUE)[term, ]
      c(pooled$estimate - truth, pooled$`2.5 %` < truth & truth < pooled$`97.5 %`, pooled$std.error)
    })
  }, mc.cores = 2)
  sapply(c("chained", "compatible"), simplify = FALSE, function(name) {
    values <- sapply(rows, function(row) row[, name])
    list(measures = c("bias", "coverage", "mean_se"), value = rowMeans(values),
         mcse = apply(values, 1, sd) / sqrt(replicates))
  })
}

# One table with a continuous, a binary and a three-level covariate that are all incomplete.
set.seed(1)
table <- subjects(300, 0)
table$b <- factor(ifelse(rlogis(300) < table$z + (table$event == 1), "yes", "no"))
table$g <- cut(table$z + (table$event == 1) + rnorm(300), c(-Inf, 0, 1, Inf), c("l", "m", "n"))
for (name in c("b", "g")) table[[name]][runif(300) < 0.25] <- NA
for (name in c("time", "x", "z")) table[[name]] <- round(table[[name]], 5)
terms <- "x + z + b + g"
spread <- function(tables) {
  values <- sapply(fits(tables, terms), coef)
  list(mean = unname(rowMeans(values)), sd = unname(apply(values, 1, sd)), m = length(tables))
}
on_table <- list(chained = spread(by_mice(table, 300)), pmm = spread(by_mice(table, 300, "pmm")),
                 compatible = spread(by_smcfcs(table, 150, terms)))

few <- fits(by_mice(table, 6), terms)
pooled <- summary(pool(few), conf.int = TRUE)
estimates <- sapply(few, coef); covariances <- simplify2array(lapply(few, vcov))
statistics <- c(3.1, 7.4, 5.2, 9.9, 4.4)
pooling <- list(
  estimates = t(estimates), covariances = lapply(few, function(fit) unname(vcov(fit))),
  complete_df = sum(table$event == 1) - 5, value = pooled$estimate, se = pooled$std.error, df = pooled$df,
  lower = pooled$`2.5 %`, p_value = pooled$p.value, statistics = statistics,
  d1 = testConstraints(qhat = estimates, uhat = covariances, constraints = c("gm", "gn"))$test[, "P(>F)"],
  d2 = with(mitml:::.D2(statistics, 2), pf(F, k, v, lower.tail = FALSE)))
str(pooling[c("d1", "d2")])

found <- list(table = table, on_table = on_table, pooling = pooling,
              linear = repeated(0, "x + z", 1, 0.7), quadratic = repeated(-0.4, "x + I(x^2) + z", 2, -0.4))
jsonlite::write_json(found, "imputation.json", digits = 12, auto_unbox = TRUE, dataframe = "columns", na = "null")
