from anefw.cli.main import main

main(prog_name="anefw")
