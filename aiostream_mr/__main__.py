from aiostream_mr.cli.main import main

main()
