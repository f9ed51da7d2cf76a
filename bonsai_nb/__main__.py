from bonsai_nb.ui.cli.main import main

main()
