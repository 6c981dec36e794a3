from offby.cli.main import run

run()
