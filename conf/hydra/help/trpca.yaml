app_name: trpca-run
header: ""
footer: ""
template: |
  trpca-run: tensor robust PCA and tensor completion

  Usage: trpca-run [-m] [--config-dir FOLDER] [group=choice ...] [key=value ...]

  == Examples ==
  trpca-run                                          a demo that ends in seconds
  trpca-run solver=itcurc data=mri                   one run
  trpca-run -m solver=trpca data=video transform.p=20,40,60 trials=5
                                                     a sweep; commas separate values
  trpca-run mode=restore data=file data.path=survey.sgy
                                                     repair your own file
  trpca-run experiment=su_table_2_3                  a paper's table
  trpca-run experiment=su_table_2_3 --help           what that preset runs
  trpca-run experiment=su_table_2_3 scale=paper dry_run=true
                                                     its downloads, memory and time
  trpca-run data.sample=peppers                      public data by name
  trpca-run -m solver=lrtc solver.theta=0.05,0.1,0.2 select=validation
                                                     tune a method
  trpca-run -m solver=tnn,tctv hydra/launcher=joblib spread a sweep over the cores
  trpca-report outputs/FOLDER [MORE FOLDERS]         rebuild or merge reports

  == Choices (group=choice) ==
  $APP_CONFIG_GROUPS
  == Keys (key=value) ==
