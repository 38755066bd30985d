from algolearn.cli import main

main()
