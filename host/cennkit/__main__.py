from cennkit.cli.main import main

main()
