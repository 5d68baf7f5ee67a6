# Writes the files that tests/reading/test_file_types.py reads. Run it from this folder, in a UTF-8 locale.
patients <- data.frame(
  id = 1:4,
  years = c(0.5, NA, 2.25, 3),
  nodes = c(0L, 3L, NA, 1L),
  smoker = c(TRUE, NA, FALSE, TRUE),
  town = c("Zürich", NA, "Lyon", "Lyon"),
  stage = factor(c("II", "I", NA, "III"), c("III", "II", "I"), ordered = TRUE),
  entry = as.Date(c("2015-12-31", NA, "1969-07-20", "2020-02-29")),
  seen = as.POSIXct(c("2016-01-01 00:30", NA, "1970-01-01 12:00", "2020-03-01 00:00"), tz = "Europe/Paris"),
  wait = as.difftime(c(1, 2, 3, 4), units = "days"),
  row.names = c("a", "b", "c", "d")
)
patients$status <- structure(
  c(0, 1, 9, 2), labels = c(alive = 0, relapse = 1, death = 2, unknown = 9), na_values = 9,
  class = c("haven_labelled_spss", "haven_labelled", "vctrs_vctr", "double")
)
patients$scaled <- scale(c(1, 2, 3, 4), center = 1, scale = 2)
patients$outcome <- survival::Surv(c(1, 2, 3, 4), c(1, 0, 1, 0))
patients$visits <- list(1:2, "a", NULL, 4)
patients <- cbind(patients, twice = 1:4, twice = 5:8)
class(patients) <- c("tbl_df", "tbl", "data.frame")
codebook <- data.frame(name = c("id", "years"), meaning = c("Patient", "Follow-up"))
fit <- lm(dist ~ speed, cars[1:3, ])
saveRDS(patients, "patients.rds")
save(codebook, patients, fit, file = "patients.rda", version = 2, compress = "xz")
