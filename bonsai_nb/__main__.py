from bonsai_nb.ui.cli import main

main()
