_target_: mvrl.grading.coverage.CoverageGrader
model: ${model}
