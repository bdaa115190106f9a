module example.com/climber

go 1.22
