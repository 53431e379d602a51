from trajseg_db.cli import main

main()
