# Web pages and the links to them (Blum and Mitchell 1998, CMU WebKB).
name: course
_target_: mvrl.load_dataset
data_dir: ${data_dir}
