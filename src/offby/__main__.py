from offby.cli.main import main

main()
