# `sample` is a data frame of time, event and the covariates. The answers go by the estimands' names.
fit_crr <- function(sample) {
  model <- cmprsk::crr(sample$time, sample$event, sample[c("z1", "z2")])
  if (!model$converged) not_converged("crr did not converge")
  se <- setNames(sqrt(diag(model$var)), names(model$coef))
  list(shr = list(value = model$coef, se = se))
}
