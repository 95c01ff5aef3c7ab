from tastegraph.cli import main

main()
