# kubefault's guard: kills its process group, and all that carries the marker $1, once its input closes.
trap '' HUP INT QUIT TERM PIPE
echo
read -r order
[ "$order" = detach ] && exit
PATH=$PATH:/usr/bin:/bin
# A process may fork while it is being hunted, and shows no environment during exec: look until two passes find nothing.
passes=0 clean=0
while [ $((passes += 1)) -le 50 ] && [ $((clean += 1)) -le 2 ]; do
    for file in $(grep -lsF "$1" /proc/[0-9]*/environ); do
        file=${file#/proc/}
        kill -KILL "${file%/environ}" && clean=0
    done
done
kill -KILL 0
