defaults:
  - grader: coverage  # or cca
  - _self_

answers: ???  # a CSV or Excel sheet
output: ???  # the CSV file to write
sheet: null  # a workbook's sheet; by default the largest
columns:  # the sheet's name for each, in any letter case
  question: question
  reference: reference
  answer: answer
  grade: grade
max_grade: 5
review: 0.1  # the share of each question's ungraded answers to mark, besides the odd ones
model: sentence-transformers/all-MiniLM-L6-v2  # for the default grader: a name or a folder
vectors: null  # for grader=cca: a GloVe or word2vec text file
