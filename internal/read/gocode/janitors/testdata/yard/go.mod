module yard

go 1.22
