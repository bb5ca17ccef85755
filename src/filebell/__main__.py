from filebell.cli import main

main()
