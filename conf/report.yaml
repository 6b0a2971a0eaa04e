results: results  # a sweep's folder, finished or not
output: null  # where the report goes; by default the folder `report` inside `results`
tsne: 3  # the most data sets that get a t-SNE plot, at a few seconds each
reference: null  # a method with which every other is compared
paper: null  # a YAML file that picks, orders and renames what paper.tex and the curves show
figures: svg  # each plot as a file in figures/: svg, pdf, [svg,pdf] or null
