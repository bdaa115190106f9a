module aged

go 1.22
