# Citations and words of papers (Giles et al. 1998, Sen et al. 2008).
name: citeseer
_target_: mvrl.load_dataset
data_dir: ${data_dir}
