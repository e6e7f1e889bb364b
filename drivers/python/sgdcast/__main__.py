from _sgdcast_command import main

main()
