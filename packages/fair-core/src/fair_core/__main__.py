from fair_core.cli.main import main

main(prog_name="fair")
