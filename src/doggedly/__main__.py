from doggedly.cli.main import main

main()
