# Writes cohorts.json: what `validate` should find in survival::mgus2. Run it from this folder.
suppressMessages({library(survival); library(cmprsk); library(riskRegression); library(prodlim)})
d <- mgus2
d$time <- ifelse(d$pstat == 0, d$futime, d$ptime)
d$event <- ifelse(d$pstat == 1, 1, 2 * d$death)
d <- d[complete.cases(d[c("hgb", "creat", "mspike")]), ]
horizon <- 120
terms <- ~ age + sex + hgb + log(creat) + mspike
design <- function(d) model.matrix(terms, d)[, -1]
cox <- function(d, cause = 1) coxph(update(terms, Surv(time, event == cause) ~ .),
                                    cbind(d, cause = cause), x = TRUE, model = TRUE)
fine_gray <- function(d, cause = 1) crr(d$time, d$event, design(d), failcode = cause, gtol = 1e-12)
risks <- function(train, test) {
  curves <- predict(fine_gray(train), design(test))
  both <- CSC(Hist(time, event) ~ age + sex + hgb + log(creat) + mspike, train, ties = "breslow")
  list(cox = 1 - drop(summary(survfit(cox(train), test), times = horizon)$surv),
       fine_gray = curves[max(which(curves[, 1] <= horizon)), -1],
       cause_specific_cox = drop(predictRisk(both, test, times = horizon, cause = 1)))
}
# A subject censored at the horizon is event-free there, which Score needs spelt out.
scores <- function(risks, d) {
  d$time <- d$time + 1e-6 * (d$time == horizon & d$event == 0)
  found <- Score(risks, Hist(time, event) ~ 1, d, times = horizon, cause = 1, null.model = FALSE)
  list(auc = found$AUC$score$AUC, auc_se = found$AUC$score$se,
       brier = found$Brier$score$Brier, brier_se = found$Brier$score$se)
}

km <- summary(survfit(Surv(time, event == 1) ~ 1, d), times = horizon)
aj <- summary(survfit(Surv(time, factor(event)) ~ 1, d), times = horizon)
apparent <- risks(d, d)
late <- d$dxyr >= 1986
fit <- cox(d)
changes <- residuals(fit, "dfbetas")

# Crowson's Poisson calibration of the early years' Cox model in the late years.
early <- cox(d[!late, ])
test <- transform(d[late, ], case = event == 1 & time <= horizon, time = pmin(time, horizon), cause = 1)
test$expected <- predict(early, test, type = "expected")
test$index <- predict(early, test, type = "lp")
test <- test[test$expected > 0, ]

out <- list(
  n = nrow(d), at_risk = km$n.risk, km = 1 - km$surv, km_se = km$std.err,
  aj = aj$pstate[2], aj_se = aj$std.err[2], competing = aj$pstate[3],
  gray = unname(cuminc(d$time, d$event, d$sex)$Tests[, "stat"]),
  coef = unname(c(sapply(1:2, function(k) c(coef(cox(d, k)), fine_gray(d, k)$coef)))),
  se = unname(c(sapply(1:2, function(k) sqrt(c(diag(vcov(cox(d, k))), diag(fine_gray(d, k)$var)))))),
  proportionality = unname(c(sapply(1:2, function(k) cox.zph(cox(d, k))$table[, "chisq"]))),
  influential = d$id[order(-apply(abs(changes), 1, max))[1:5]],
  first_risks = unname(unlist(lapply(apparent, head, 3))),
  p20 = mean(abs(apparent$fine_gray - apparent$cox) <= 0.2 * apparent$cox),
  apparent = scores(apparent, d),
  net_harrell_c = concordance(Surv(time, event == 1) ~ apparent$cox, d, reverse = TRUE, ymax = horizon)$concordance,
  net_oe_ratio = (1 - km$surv) / mean(apparent$cox),
  split = scores(risks(d[!late, ], d[late, ]), d[late, ]),
  split_poisson = unname(c(
    coef(glm(case ~ offset(log(expected)), poisson, test, epsilon = 1e-12)),
    coef(glm(case ~ index + offset(log(expected) - index), poisson, test, epsilon = 1e-12))[2]))
)
writeLines(jsonlite::toJSON(out, auto_unbox = TRUE, digits = I(10), pretty = TRUE), "cohorts.json")
