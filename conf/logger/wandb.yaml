# Online if you are logged in, else offline under the results folder. It never prompts.
enabled: true
project: ${oc.env:WANDB_PROJECT,mvrl}
entity: null
tags: []
