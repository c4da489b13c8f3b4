from markova_service.cli import main

main()
