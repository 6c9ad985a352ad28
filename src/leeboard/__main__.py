from leeboard.cli.main import main

main()
