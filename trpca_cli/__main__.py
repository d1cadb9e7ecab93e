from trpca_cli.cli import main

main()
