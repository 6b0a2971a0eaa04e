_target_: mvrl.grading.cca.CCAGrader
vectors: ${vectors}
