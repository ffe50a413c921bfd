from rftheory.cli import main

main()
