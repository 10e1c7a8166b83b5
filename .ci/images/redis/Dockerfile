# Stands in for redis.
FROM scratch
COPY root /
COPY entrypoint /usr/local/bin/docker-entrypoint.sh
RUN chmod 1777 /tmp
WORKDIR /data
EXPOSE 6379
ENTRYPOINT ["docker-entrypoint.sh"]
CMD ["redis-server"]
