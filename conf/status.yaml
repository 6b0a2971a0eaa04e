results: results  # a sweep's folder
