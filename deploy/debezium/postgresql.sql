-- Run in the KDS database as a superuser, then set the password: alter role debezium password '...';
-- On RDS, leave out `replication` and grant rds_replication to the role.
create role debezium login replication;

-- Snapshots are asked for here, and Debezium writes here for its heartbeats and incremental snapshots.
create table public.debezium_signal (id varchar(64) primary key, type varchar(32) not null, data varchar(2048));

grant select on public.stations, public.tickets, public.ticket_items to debezium;
grant select, insert, update on public.debezium_signal to debezium;

-- Made here, because only the tables' owner can publish them.
create publication debezium
for table public.stations, public.tickets, public.ticket_items, public.debezium_signal
with (publish_via_partition_root = true);
