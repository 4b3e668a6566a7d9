create table t(id integer primary key, k integer, s text);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 60000)
insert into t select i, i * 7919 % 100003, printf('row-%08x', i * 2654435761 % 4294967296) from n;
create index by_k on t(k);
create index by_s on t(s);
select count(*), sum(a.k) from t a join t b on a.k = b.id;
select k % 97, count(*), max(s) from t group by 1 order by 2 desc, 1 limit 3;
