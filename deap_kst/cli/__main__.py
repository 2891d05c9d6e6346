from deap_kst.cli import main

main(prog_name="deap-kst")
