module members

go 1.22
