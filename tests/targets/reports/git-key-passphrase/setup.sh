mkdir ~deploy/.ssh
cp machine/user_key machine/user_key.pub ~deploy/.ssh
ssh-keygen -q -p -P '' -N 'a long phrase' -f ~deploy/.ssh/user_key
echo 'IdentityFile ~/.ssh/user_key' >~deploy/.ssh/config
echo "127.0.0.1 $(cat machine/host_key.pub)" >~deploy/.ssh/known_hosts
chown -R deploy ~deploy/.ssh
