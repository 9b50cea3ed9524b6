from hsilab.cli.main import main

main()
