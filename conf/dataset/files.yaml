name: files
_target_: mvrl.read_data
path: ???  # a folder with a table for each view, a workbook, one table, or one .npz, .mat or .h5mu file
schema: null  # a file from `mvrl schema PATH`, or any part of one; null: schema.yaml in the data's folder
labels: null  # the file, sheet, variable or column of labels, where that is not plain; false for none
views: null  # [genes,proteins] to choose views, or {genes:g_*,proteins:p_*} to cut one table by its columns
groups: null  # the file or column that says which rows belong together, such as patient_id; null: a subject's id that repeats; false for none
id: null  # the column of ids; null: the one that matches across the files; false joins rows by position
exclude: null  # columns, patterns or files to leave out, such as [visit_date,qc_*]
covariates: null  # columns that are never features, such as [batch,site]; null: those beside the labels in their table
graphs: null  # the square matrices, edge lists or obsp entries that are graphs on the examples
task: ${oc.select:task,auto}
unlabelled: null  # the words that mean no label, such as [Unknown,pending]; [] if every word is a class
missing: null  # the words that mean a missing value, such as [-999,n.d.,"<LOD"]
transposed: null  # the tables with a column for each example, or true or false for all; null: those headed by the ids
decimal: null  # point or comma, for files that leave 86.979 open
text_encoder: null  # a pretrained model's name or folder, or none; they need pip install ".[encoders]" in mvrl's folder
image_encoder: null
