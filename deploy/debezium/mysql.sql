-- Run in the KDS database as an administrator, then let the user in:
-- alter user debezium identified by '...' account unlock;
create user debezium account lock;

-- Snapshots are asked for here, and Debezium writes here for its heartbeats and incremental snapshots.
create table debezium_signal (id varchar(64) primary key, type varchar(32) not null, data varchar(2048));

grant reload, show databases, replication slave, replication client on *.* to debezium;
grant select, lock tables on * to debezium;
grant insert, update on debezium_signal to debezium;
