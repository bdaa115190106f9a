module fieldcases/geocoder

go 1.26

require fieldcases/harness v0.0.0

require github.com/golang/groupcache v0.0.0-20200121045136-8c9f03a8e57e

replace fieldcases/harness => ../../harness
