# Writes observational.json: two small registries and R's answers on them. Run it from this folder.
suppressMessages({library(survival); library(cmprsk); library(riskRegression); library(prodlim); library(MatchIt)})

registry <- function(seed, tied, n = 200) {
  set.seed(seed)
  d <- data.frame(age = round(rnorm(n), 3), dsa = rbinom(n, 1, 0.4), strata = sample(1:2, n, TRUE),
                  cluster = sample(1:30, n, TRUE), weights = round(runif(n, 0.3, 2.5), 2))
  d$a <- rbinom(n, 1, plogis(-0.6 + 0.7 * d$age + 0.5 * d$dsa))
  latent <- cbind(rexp(n, 0.04 * exp(0.5 * d$dsa)), rexp(n, 0.05 * d$strata * exp(0.4 * d$age - 0.4 * d$a)),
                  rexp(n, 0.04 * exp(0.3 * d$a)))
  time <- apply(latent, 1, min)
  entry <- time * runif(n) * rbinom(n, 1, 0.6)
  d$event <- max.col(-latent) - 1
  d$time <- if (tied) ceiling(time) else round(time, 6)
  d$entry <- if (tied) floor(entry) else round(entry, 6)
  d
}

times <- c(3, 8)
exact <- coxph.control(eps = 1e-11, toler.chol = 1e-13)
coefficients <- function(fit) list(value = unname(coef(fit)), se = unname(sqrt(diag(vcov(fit)))))

answers <- function(d) {
  d$id <- seq_len(nrow(d)); d$state <- factor(d$event)
  km <- summary(survfit(Surv(entry, time, event == 1) ~ 1, d, weights = weights, cluster = cluster), times = times)
  late <- summary(survfit(Surv(entry, time, event == 1) ~ 1, d), times = times)
  aj <- summary(survfit(Surv(entry, time, state) ~ 1, d, weights = weights, id = id, cluster = cluster),
                times = times)
  cox <- function(ties) coxph(Surv(entry, time, event == 1) ~ a + age + strata(strata), d, weights = weights,
                              cluster = cluster, ties = ties, control = exact)
  plain <- coxph(Surv(entry, time, event == 1) ~ a + age + strata(strata), d, ties = "breslow", control = exact)
  predicted <- summary(survfit(plain, data.frame(a = 1, age = 0.5, strata = 2)), times = times)
  expanded <- finegray(Surv(entry, time, state) ~ a + age + id, d, etype = "1", id = id)
  fine_gray <- coxph(Surv(fgstart, fgstop, fgstatus) ~ a + age, expanded, weights = fgwt, cluster = id,
                     ties = "breslow", control = exact)
  robust <- coxph(Surv(entry, time, event == 1) ~ a + strata(strata), d, weights = weights, cluster = cluster,
                  ties = "breslow")
  weibull <- survreg(Surv(time, event == 1) ~ a + age, d, weights = weights, cluster = cluster, dist = "exponential")

  d$arm <- factor(d$a)
  causes <- CSC(Hist(time, event) ~ arm + age + dsa, d, ties = "breslow")
  effects <- ate(causes, treatment = glm(arm ~ age + dsa, binomial, d), data = d, times = times, cause = 1,
                 censor = coxph(Surv(time, event == 0) ~ dsa, d, ties = "breslow", x = TRUE),
                 estimator = c("GFORMULA", "AIPTW"), verbose = FALSE)$diffRisk
  effect <- function(name) list(value = effects$estimate[effects$estimator == name],
                                se = effects$se[effects$estimator == name])
  ipw <- ate(c("time", "event"), treatment = glm(arm ~ age + dsa, binomial, d), data = d, times = times, cause = 1,
             censor = coxph(Surv(time, event == 0) ~ dsa, d, ties = "breslow", x = TRUE),
             estimator = "IPTW", product.limit = FALSE, verbose = FALSE)$diffRisk
  chance <- fitted(glm(a ~ age + dsa, binomial, d))
  weighted <- summary(survfit(Surv(time, state) ~ a, d, weights = ifelse(a == 1, 1, chance / (1 - chance))),
                      times = times)$pstate[, 2]
  pairs <- matchit(a ~ age + dsa, d, link = "linear.logit", caliper = 0.2, m.order = "largest")$match.matrix
  binomial <- wglm(formula.event = Hist(time, event) ~ a + age, formula.censor = ~ 1, times = 7.5, data = d, cause = 1)
  list(data = d[c("time", "event", "entry", "weights", "strata", "cluster", "a", "age", "dsa")],
       km = list(value = 1 - km$surv, se = km$std.err), km_entry = list(value = 1 - late$surv, se = late$std.err),
       aj = list(value = aj$pstate[, 2], se = aj$std.err[, 2]),
       efron = coefficients(cox("efron")), breslow = coefficients(cox("breslow")), plain = coefficients(plain),
       predicted = list(value = 1 - drop(predicted$surv), se = drop(predicted$std.err)),
       proportionality = unname(cox.zph(plain)$table[, "chisq"]),
       fine_gray = coefficients(fine_gray),
       exponential = list(value = -unname(coef(weibull))[-1], se = unname(sqrt(diag(vcov(weibull))))[2:3]),
       logrank = survdiff(Surv(time, event == 1) ~ a + strata(strata), d)$chisq, robust_logrank = drop(robust$rscore),
       gray = cuminc(d$time, d$event, d$a, d$strata)$Tests[1, "stat"],
       g_formula = effect("GFORMULA"), aipw = effect("AIPTW"), ipw = list(value = ipw$estimate, se = ipw$se),
       iptw_att = weighted[3:4] - weighted[1:2],
       pairs = cbind(as.integer(pairs), as.integer(rownames(pairs)))[!is.na(pairs), ] - 1,
       binomial = list(value = unname(coef(binomial))[-1], se = unname(sqrt(colSums(lava::iid(binomial)^2)))[-1]))
}
jsonlite::write_json(list(times = times, tied = answers(registry(1, TRUE)), untied = answers(registry(2, FALSE))),
                     "observational.json", digits = 12, auto_unbox = TRUE, dataframe = "columns")
