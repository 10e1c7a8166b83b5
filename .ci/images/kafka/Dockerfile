# Stands in for apache/kafka.
FROM scratch
COPY root /
COPY run /etc/kafka/docker/run
RUN mkdir -p /opt/kafka/config /mnt/shared/config /var/lib/kafka/data \
 && touch /etc/kafka/docker/server.properties \
 && chown 1000:1000 /opt/kafka/config /var/lib/kafka/data && chmod 1777 /tmp
ENV PATH=/opt/java/bin:/usr/bin:/bin
USER 1000:1000
EXPOSE 9092
CMD ["/etc/kafka/docker/run"]
