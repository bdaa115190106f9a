# The release's image, for `capture --pod --image`. GoReleaser puts the binary beside this file.
FROM busybox:1.37
COPY leakhunt /usr/local/bin/leakhunt
ENTRYPOINT ["/usr/local/bin/leakhunt"]
