CREATE TABLE public.agents (
    id text NOT NULL,
    server text NOT NULL,
    pid integer NOT NULL,
    boot text NOT NULL,
    role text NOT NULL,
    plans boolean NOT NULL,
    workers integer NOT NULL,
    started double precision NOT NULL,
    seen double precision NOT NULL,
    stopped double precision,
    lease double precision NOT NULL,
    tree text,
    leads boolean,
    tags text,
    problem text,
    stopping double precision
);
CREATE TABLE public.alarms (
    series text NOT NULL,
    slot text NOT NULL,
    kind text NOT NULL,
    since double precision,
    seen double precision,
    told double precision,
    job bigint,
    message text
);
CREATE TABLE public.api_requests (
    digest text NOT NULL,
    first double precision NOT NULL,
    reserved double precision NOT NULL,
    job bigint,
    added_work text
);
CREATE TABLE public.api_tokens (
    digest text NOT NULL,
    name text NOT NULL,
    role text NOT NULL,
    only_names text NOT NULL,
    created double precision NOT NULL,
    created_by text NOT NULL,
    expires double precision
);
CREATE TABLE public.audit (
    id bigint NOT NULL,
    at double precision NOT NULL,
    who text NOT NULL,
    action text NOT NULL,
    target text NOT NULL
);
CREATE SEQUENCE public.audit_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.audit_id_seq OWNED BY public.audit.id;
CREATE TABLE public.changes (
    id bigint NOT NULL,
    series text NOT NULL,
    at double precision NOT NULL,
    standing text NOT NULL
);
CREATE SEQUENCE public.changes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.changes_id_seq OWNED BY public.changes.id;
CREATE TABLE public.counters (
    name text NOT NULL,
    value bigint NOT NULL,
    CONSTRAINT the_store_was_upgraded_so_upgrade_tasktree_here_too CHECK ((name <> ALL (ARRAY['job'::text, 'ordinal'::text])))
);
CREATE TABLE public.cursors (
    series text NOT NULL,
    cursor text NOT NULL,
    stretches text
);
CREATE TABLE public.drains (
    server text NOT NULL,
    since double precision,
    resumed double precision
);
CREATE TABLE public.features (
    name text NOT NULL,
    activated double precision NOT NULL
);
CREATE TABLE public.jobs (
    id bigint NOT NULL,
    series text NOT NULL,
    slot text NOT NULL,
    name text NOT NULL,
    category text NOT NULL,
    site text,
    schedule text,
    database text,
    source text NOT NULL,
    priority integer NOT NULL,
    sync boolean NOT NULL,
    serial boolean NOT NULL,
    mutex text,
    pinned text,
    policy text NOT NULL,
    due bigint,
    previous bigint,
    created double precision NOT NULL,
    ready_at double precision NOT NULL,
    stage integer,
    attempt integer NOT NULL,
    ordinal bigint,
    agent text,
    server text,
    cancel boolean,
    outcome text,
    cause text,
    started double precision,
    ended double precision,
    processed bigint,
    total bigint,
    skips bigint,
    last_due bigint,
    messages text,
    result text,
    spec text,
    pool text,
    unblocked double precision,
    waits text,
    awaits bigint,
    cpu_seconds double precision,
    peak_memory bigint,
    shown_result text,
    traceback text,
    overrides text,
    judgement text,
    task text,
    earlier_ending text,
    arrears text,
    key text,
    options text,
    expires double precision,
    asked_again double precision,
    result_id text
);
CREATE SEQUENCE public.job_numbers
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.job_numbers OWNED BY public.jobs.id;
CREATE TABLE public.links (
    job bigint NOT NULL,
    name text NOT NULL,
    upstream bigint NOT NULL,
    exact boolean NOT NULL,
    always boolean NOT NULL
);
CREATE TABLE public.logs (
    job bigint NOT NULL,
    start bigint NOT NULL,
    stop bigint NOT NULL,
    data bytea NOT NULL
);
CREATE SEQUENCE public.ordinal_numbers
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.ordinal_numbers OWNED BY public.jobs.ordinal;
CREATE TABLE public.outbox (
    id bigint NOT NULL,
    kind text NOT NULL,
    channel text NOT NULL,
    created double precision NOT NULL,
    not_before double precision,
    attempts integer NOT NULL,
    agent text,
    payload text NOT NULL
);
CREATE SEQUENCE public.outbox_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.outbox_id_seq OWNED BY public.outbox.id;
CREATE TABLE public.page_sessions (
    digest text NOT NULL,
    means text NOT NULL,
    name text NOT NULL,
    memberships text,
    expires double precision NOT NULL,
    notice text,
    warning text
);
CREATE TABLE public.pools (
    name text NOT NULL,
    size integer NOT NULL
);
CREATE TABLE public.saved_schedules (
    place text NOT NULL COLLATE pg_catalog."C",
    path text NOT NULL,
    name text NOT NULL,
    fields text,
    timing text NOT NULL,
    token text,
    created double precision NOT NULL,
    timed double precision NOT NULL,
    revision bigint NOT NULL
);
CREATE TABLE public.schedules (
    series text NOT NULL,
    key text NOT NULL,
    place text NOT NULL,
    name text NOT NULL,
    digest text NOT NULL,
    standing text,
    removed double precision,
    properties text,
    spec text,
    audience text,
    command text,
    likeness text
);
CREATE TABLE public.sent_forms (
    session text NOT NULL,
    fingerprint text NOT NULL,
    sent double precision NOT NULL,
    notice text,
    location text
);
CREATE TABLE public.switches (
    target text NOT NULL,
    enabled boolean NOT NULL,
    at double precision NOT NULL,
    revision bigint NOT NULL,
    until double precision,
    by_folder boolean,
    off_since double precision,
    earlier text
);
CREATE TABLE public.tasktree_format (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.token_jobs (
    job bigint NOT NULL,
    token text NOT NULL
);
CREATE TABLE public.work_items (
    id bigint NOT NULL,
    type text NOT NULL,
    key text,
    state text NOT NULL,
    added double precision NOT NULL,
    deliver_at double precision,
    attempts integer NOT NULL,
    job bigint,
    tried text,
    error text,
    payload text NOT NULL,
    suspect boolean
);
CREATE SEQUENCE public.work_items_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.work_items_id_seq OWNED BY public.work_items.id;
ALTER TABLE ONLY public.audit ALTER COLUMN id SET DEFAULT nextval('public.audit_id_seq'::regclass);
ALTER TABLE ONLY public.changes ALTER COLUMN id SET DEFAULT nextval('public.changes_id_seq'::regclass);
ALTER TABLE ONLY public.outbox ALTER COLUMN id SET DEFAULT nextval('public.outbox_id_seq'::regclass);
ALTER TABLE ONLY public.work_items ALTER COLUMN id SET DEFAULT nextval('public.work_items_id_seq'::regclass);
INSERT INTO public.agents VALUES ('dfc70b526e159c22', 'web-1', 8663, '00000000-0000-0000-0000-000000000000', 'service', false, 8, 1798899358.202455, 1798899378.112399, NULL, 20, '5bbcc4d00a8f', false, NULL, NULL, 1798899378.1108727);
INSERT INTO public.alarms VALUES ('29e1b845b115', '', 'failing', 1798899373.489958, 1798899373.489958, NULL, 7, NULL);
INSERT INTO public.api_requests VALUES ('9bd14fffde90bc7e811ceb5c87010d164e9f93a2099e809d77964038b5d07762', 1798899378.510597, 1798899378.510597, 18, NULL);
INSERT INTO public.api_requests VALUES ('bfe3aa38d4c68ac9a36b0b81debddbcf9151a11dae3141671aaefab68209a729', 1798899378.714585, 1798899378.714585, NULL, '["7b0f30b2bd55328dc4508d3486c527a381d1a2855242eeacfd45e856e772c132", [1]]');
INSERT INTO public.api_tokens VALUES ('4ba4fa6e5c42d92dfbaf6e063e3472cf9019023a2870ec0e421f1cd31e7bf483', 'shop', 'starter', '["Mail"]', 1798899378.423073, 'ada', 32472144000);
INSERT INTO public.audit VALUES (1, 1798899361.689179, 'ada', 'disable', '/sitecore/system/Tasks/Schedules/Off');
INSERT INTO public.audit VALUES (2, 1798899364.838377, 'ada', 'enable', '/sitecore/system/Tasks/Schedules/Off');
INSERT INTO public.audit VALUES (3, 1798899366.721468, 'ada', 'disable', '/sitecore/system/Tasks/Schedules/Off');
INSERT INTO public.audit VALUES (4, 1798899373.132167, 'ada', 'run', '/sitecore/system/Tasks/Schedules/Extract');
INSERT INTO public.audit VALUES (5, 1798899376.869694, 'ada', 'backfill', '/sitecore/system/Tasks/Schedules/Ticks: 2 runs, due 2020-01-01 00:00 UTC to 2020-01-01 00:00:02 UTC');
INSERT INTO public.audit VALUES (6, 1798899378.694169, 'token shop', 'start', 'Mail (job 1fe68f0aee)');
INSERT INTO public.audit VALUES (7, 1798899378.714585, 'token shop', 'add work', '1 work item: order');
INSERT INTO public.changes VALUES (1, '29e1b845b115', 1798899358.567675, '{"status":"active","schedule":null,"zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO public.changes VALUES (2, '29e1b845b116', 1798899358.567675, '{"status":"active","schedule":null,"zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO public.changes VALUES (3, '29e1b845b117', 1798899358.567675, '{"status":"active","schedule":null,"zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO public.changes VALUES (4, '29e1b845b118', 1798899358.567675, '{"status":"active","schedule":"0 0 29 2 *","zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO public.changes VALUES (5, '29e1b845b119', 1798899358.567675, '{"status":"active","schedule":null,"zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO public.changes VALUES (6, '29e1b845b118', 1798899361.768276, '{"status":"disabled","schedule":"0 0 29 2 *","zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO public.changes VALUES (7, '29e1b845b118', 1798899364.900732, '{"status":"active","schedule":"0 0 29 2 *","zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO public.changes VALUES (8, '29e1b845b118', 1798899366.775863, '{"status":"disabled","schedule":"0 0 29 2 *","zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO public.changes VALUES (9, 'a84c8f2ca96c', 1798899367.822028, '{"status":"active","schedule":"777600000s","zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO public.changes VALUES (10, '766203457abe', 1798899373.996418, '{"status":"active","schedule":"2s","zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO public.counters VALUES ('procrastinate migration', 3040050);
INSERT INTO public.counters VALUES ('pruned', 1798899359);
INSERT INTO public.counters VALUES ('log bytes gone', 0);
INSERT INTO public.counters VALUES ('switch', 3);
INSERT INTO public.counters VALUES ('log bytes writtenb798ad49', 1167);
INSERT INTO public.counters VALUES ('reopened', 1);
INSERT INTO public.cursors VALUES ('29e1b845b115', '{"done":1798899357,"fresh":true,"seen":1798899358}', NULL);
INSERT INTO public.cursors VALUES ('29e1b845b117', '{"done":1798899357,"fresh":true,"seen":1798899358}', NULL);
INSERT INTO public.cursors VALUES ('29e1b845b119', '{"done":1798899357,"fresh":true,"seen":1798899358}', NULL);
INSERT INTO public.cursors VALUES ('29e1b845b116', '{"done":1798899357,"fresh":true,"seen":1798899358}', NULL);
INSERT INTO public.cursors VALUES ('29e1b845b118', '{"done":1798899358,"seen":1798899364,"rule":3007878384,"disabled":true}', NULL);
INSERT INTO public.cursors VALUES ('a84c8f2ca96c', '{"last_run":1798899366,"done":1798899366,"seen":1798899366,"rule":-1485672689}', NULL);
INSERT INTO public.cursors VALUES ('766203457abe', '{"last_run":1798899378,"done":1798899378,"seen":1798899378,"rule":-3914894917}', NULL);
INSERT INTO public.jobs VALUES (1, 'a84c8f2ca96c', '', 'Digest', 'schedule', NULL, '/sitecore/system/Tasks/Schedules/Tenants/7/Digest', 'master', 'schedule', 2, true, true, NULL, NULL, '{"type":"site_code","method":"Mail"}', 1798899366, NULL, 1798899367.856891, 1798899366, NULL, 1, 1, 'dfc70b526e159c22', 'web-1', NULL, 'succeeded', NULL, 1798899368.0868564, 1798899368.242926, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0.009681, 1388544, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (2, 'job:done', '', 'done', 'job', NULL, NULL, NULL, 'api', 2, false, true, NULL, NULL, '{"type":"site_code.job"}', NULL, NULL, 1798899368.080131, 1798899368.080131, NULL, 1, 2, 'dfc70b526e159c22', 'web-1', NULL, 'succeeded', NULL, 1798899368.2415595, 1798899368.3762097, NULL, NULL, NULL, NULL, NULL, '"1.50"
"decimal"', '{"kind":"job","type":"site_code.job","arguments":["done","1.50"],"types":{"0":{"1":"decimal"}},"secret_places":[0]}', NULL, 1798899368.104981, NULL, NULL, 0.009498, 1257472, '"1.50"', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (3, '29e1b845b117', '', 'Mail', 'schedule', NULL, '/sitecore/system/Tasks/Schedules/Mail', 'master', 'api', 2, false, false, NULL, NULL, '{"type":"site_code","method":"Mail","unique_for":2592000000}', NULL, NULL, 1798899368.620151, 1798899368.620151, NULL, 1, 3, 'dfc70b526e159c22', 'web-1', NULL, 'succeeded', NULL, 1798899368.8147905, 1798899368.8177238, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0.001266, 1458176, NULL, NULL, '[["once"],{},{},null,{},null,[0]]', NULL, NULL, NULL, NULL, 'Mail
once', '{"unique_for":2592000000}', NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (4, 'job:owed', '', 'owed', 'job', NULL, NULL, NULL, 'api', 2, false, true, NULL, NULL, '{"type":"site_code.fail"}', NULL, NULL, 1798899368.905595, 1798899368.905595, NULL, 1, 4, 'dfc70b526e159c22', 'web-1', NULL, 'failed', '{"code":"error","text":"Łódź is away","type":"tasktree.errors.TasktreeError","message":"Łódź is away"}', 1798899368.9588883, 1798899369.128212, NULL, NULL, NULL, NULL, NULL, NULL, '{"kind":"job","type":"site_code.fail"}', NULL, 1798899368.909092, NULL, NULL, 0.011907, 1384448, NULL, 'Traceback (most recent call last):
  File "/srv/www/example-co/site/site_code.py", line 28, in fail
    def fail(): raise TasktreeError("Łódź is away")
                ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
tasktree.errors.TasktreeError: Łódź is away
', NULL, 'failing', 'type:site_code.fail', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (5, 'job:dismissed', '', 'dismissed', 'job', NULL, NULL, NULL, 'api', 2, false, true, NULL, NULL, '{"type":"site_code.fail"}', NULL, NULL, 1798899369.211401, 1798899369.211401, NULL, 1, 5, 'dfc70b526e159c22', 'web-1', NULL, 'failed', '{"code":"error","text":"Łódź is away","type":"tasktree.errors.TasktreeError","message":"Łódź is away"}', 1798899369.2866266, 1798899369.4610026, NULL, NULL, NULL, NULL, NULL, NULL, '{"kind":"job","type":"site_code.fail"}', NULL, 1798899369.216478, NULL, NULL, 0.011481, 1404928, NULL, 'Traceback (most recent call last):
  File "/srv/www/example-co/site/site_code.py", line 28, in fail
    def fail(): raise TasktreeError("Łódź is away")
                ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
tasktree.errors.TasktreeError: Łódź is away
', NULL, 'dismissed', 'type:site_code.fail', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (7, '29e1b845b115', '', 'Extract', 'schedule', NULL, '/sitecore/system/Tasks/Schedules/Extract', 'master', 'manual', 2, true, true, NULL, NULL, '{"type":"site_code","method":"Extract"}', NULL, NULL, 1798899373.132167, 1798899373.132167, NULL, 1, 8, 'dfc70b526e159c22', 'web-1', NULL, 'failed', '{"code":"error","text":"no rows","type":"tasktree.errors.TasktreeError","message":"no rows"}', 1798899373.3308783, 1798899373.489958, NULL, NULL, NULL, NULL, NULL, NULL, '{"kind":"schedule","type":"site_code","method":"Extract","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Extract","database":"master","file":"system/Tasks/Schedules/Extract.yaml","writable":true,"fields":{"Command":"Extract"}},"command":{"path":"/sitecore/system/Tasks/Commands/Extract","database":"master","file":"system/Tasks/Commands/Extract.yaml","writable":true,"fields":{"Type":"site_code","Method":"Extract"}}}', NULL, 1798899373.237256, NULL, NULL, 0.013912, 1257472, NULL, 'Traceback (most recent call last):
  File "/srv/www/example-co/site/site_code.py", line 30, in Extract
    if not os.path.exists(os.path.join(HOME, "mended")): raise TasktreeError("no rows")
                                                         ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
tasktree.errors.TasktreeError: no rows
', NULL, 'failing', '29e1b845b115', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (8, '766203457abe', '', 'Ticks', 'schedule', NULL, '/sitecore/system/Tasks/Schedules/Ticks', 'master', 'schedule', 2, true, true, NULL, NULL, '{"type":"site_code","method":"Ticks"}', 1798899374, NULL, 1798899374.187912, 1798899374, NULL, 1, 9, 'dfc70b526e159c22', 'web-1', NULL, 'succeeded', NULL, 1798899374.2202008, 1798899374.2405562, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0.010225, 1257472, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (9, '766203457abe', '', 'Ticks', 'schedule', NULL, '/sitecore/system/Tasks/Schedules/Ticks', 'master', 'schedule', 2, true, true, NULL, NULL, '{"type":"site_code","method":"Ticks"}', 1798899376, 1798899374, 1798899376.022235, 1798899376, NULL, 1, 10, 'dfc70b526e159c22', 'web-1', NULL, 'succeeded', NULL, 1798899376.1085947, 1798899376.1166337, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0.001359, 1282048, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (11, '766203457abe', '', 'Ticks', 'schedule', NULL, '/sitecore/system/Tasks/Schedules/Ticks', 'master', 'backfill', 2, true, true, NULL, NULL, '{"type":"site_code","method":"Ticks"}', 1577836802, 1577836800, 1798899376.869694, 1798899376.869694, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"kind":"schedule","type":"site_code","method":"Ticks","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Ticks","database":"master","file":"system/Tasks/Schedules/Ticks.yaml","writable":true,"fields":{"Command":"Ticks","Schedule":"2s","Catch up":"none"}},"command":{"path":"/sitecore/system/Tasks/Commands/Ticks","database":"master","file":"system/Tasks/Commands/Ticks.yaml","writable":true,"fields":{"Type":"site_code","Method":"Ticks"}}}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (13, '29e1b845b117', '', 'Mail', 'job', NULL, 'Mail', NULL, 'api', 4, false, false, NULL, NULL, '{}', NULL, NULL, 1798899378.357907, 32472144000, 0, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '[["second"],{},{},null,{},null,[0]]', NULL, NULL, NULL, NULL, 'Mail
later', '{"priority":4,"expires":3600}', 3600, 32472144000, NULL);
INSERT INTO public.jobs VALUES (15, 'job:queued', '', 'queued', 'job', NULL, NULL, NULL, 'api', 2, false, true, NULL, NULL, '{"type":"site_code.job"}', NULL, NULL, 1798899378.376177, 1798899378.376177, 0, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"kind":"job","type":"site_code.job","arguments":["queued","2027-01-02"],"types":{"0":{"1":"date"}},"secret_places":[0]}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (16, 'job:after', '', 'after', 'job', NULL, NULL, NULL, 'api', 2, false, true, NULL, NULL, '{"step":["allow","all",null],"type":"site_code.job"}', NULL, NULL, 1798899378.420189, 1798899378.420189, 0, 1, NULL, NULL, NULL, NULL, NULL, '{"code":"after","names":["job 454021de71"]}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"kind":"job","type":"site_code.job","arguments":["after"],"secret_places":[0]}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (17, 'job:from django', '', 'from django', 'job', NULL, NULL, NULL, 'api', 2, false, true, NULL, NULL, '{"type":"site_code.job"}', NULL, NULL, 1798899378.422218, 1798899378.422218, 0, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"kind":"job","type":"site_code.job","arguments":["from django"],"secret_places":[0]}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '0c1f6d1e-7a0b-4c56-9a37-5d3f1b2a4e68');
INSERT INTO public.jobs VALUES (10, '766203457abe', '', 'Ticks', 'schedule', NULL, '/sitecore/system/Tasks/Schedules/Ticks', 'master', 'backfill', 2, true, true, NULL, NULL, '{"type":"site_code","method":"Ticks"}', 1577836800, 1577836798, 1798899376.869694, 1798899376.869694, 5, 1, NULL, 'dfc70b526e159c22', 'web-1', NULL, NULL, NULL, 1798899376.91052, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"kind":"schedule","type":"site_code","method":"Ticks","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Ticks","database":"master","file":"system/Tasks/Schedules/Ticks.yaml","writable":true,"fields":{"Command":"Ticks","Schedule":"2s","Catch up":"none"}},"command":{"path":"/sitecore/system/Tasks/Commands/Ticks","database":"master","file":"system/Tasks/Commands/Ticks.yaml","writable":true,"fields":{"Type":"site_code","Method":"Ticks"}}}', NULL, 1798899376.91052, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (12, '766203457abe', '', 'Ticks', 'schedule', NULL, '/sitecore/system/Tasks/Schedules/Ticks', 'master', 'schedule', 2, true, true, NULL, NULL, '{"type":"site_code","method":"Ticks"}', 1798899378, 1798899376, 1798899378.003543, 1798899378, 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'held', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (6, 'job:retried', '', 'retried', 'job', NULL, NULL, NULL, 'api', 2, false, true, NULL, NULL, '{"type":"site_code.fail"}', NULL, NULL, 1798899369.627038, 1798899378.272315, 3, 2, NULL, NULL, NULL, NULL, NULL, '{"code":"retry_by_hand","who":"a program"}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"kind":"job","type":"site_code.fail"}', NULL, 1798899378.272316, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'failing', 'type:site_code.fail', '{"before": 2, "attempt": 1, "cause": "{\"code\":\"error\",\"text\":\"\u0141\u00f3d\u017a is away\",\"type\":\"tasktree.errors.TasktreeError\",\"message\":\"\u0141\u00f3d\u017a is away\"}", "priority": 2, "judgement": "failing", "arrears": null, "ordinal": 6, "outcome": "failed", "ended": 1798899369.838386, "cancel": null, "waits": null, "unblocked": 1798899369.653052, "agent": "dfc70b526e159c22", "server": "web-1", "started": 1798899369.7318327, "processed": null, "total": null, "messages": null, "awaits": null, "cpu_seconds": 0.010892, "peak_memory": 1449984, "result": null, "shown_result": null, "traceback": "Traceback (most recent call last):\n  File \"/srv/www/example-co/site/site_code.py\", line 28, in fail\n    def fail(): raise TasktreeError(\"\u0141\u00f3d\u017a is away\")\n                ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\ntasktree.errors.TasktreeError: \u0141\u00f3d\u017a is away\n"}', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.jobs VALUES (18, '29e1b845b117', '', 'Mail', 'job', NULL, 'Mail', NULL, 'api', 2, false, false, NULL, NULL, '{}', NULL, NULL, 1798899378.672332, 1798899378.672332, 0, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"to": "by token"}', NULL, NULL, NULL, NULL, 'Mail
request 9bd14fffde90bc7e811ceb5c87010d16', '{}', NULL, NULL, NULL);
INSERT INTO public.links VALUES (16, 'after[0]', 15, true, true);
INSERT INTO public.logs VALUES (2, 0, 12, '\x6c6f67206f6620646f6e650a');
INSERT INTO public.logs VALUES (4, 0, 254, '\x54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222f7372762f7777772f6578616d706c652d636f2f736974652f736974655f636f64652e7079222c206c696e652032382c20696e206661696c0a20202020646566206661696c28293a207261697365205461736b747265654572726f722822c581c3b364c5ba206973206177617922290a202020202020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a7461736b747265652e6572726f72732e5461736b747265654572726f723a20c581c3b364c5ba20697320617761790a');
INSERT INTO public.logs VALUES (5, 0, 254, '\x54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222f7372762f7777772f6578616d706c652d636f2f736974652f736974655f636f64652e7079222c206c696e652032382c20696e206661696c0a20202020646566206661696c28293a207261697365205461736b747265654572726f722822c581c3b364c5ba206973206177617922290a202020202020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a7461736b747265652e6572726f72732e5461736b747265654572726f723a20c581c3b364c5ba20697320617761790a');
INSERT INTO public.logs VALUES (6, 0, 254, '\x54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222f7372762f7777772f6578616d706c652d636f2f736974652f736974655f636f64652e7079222c206c696e652032382c20696e206661696c0a20202020646566206661696c28293a207261697365205461736b747265654572726f722822c581c3b364c5ba206973206177617922290a202020202020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a7461736b747265652e6572726f72732e5461736b747265654572726f723a20c581c3b364c5ba20697320617761790a');
INSERT INTO public.logs VALUES (7, 0, 318, '\x54726163656261636b20286d6f737420726563656e742063616c6c206c617374293a0a202046696c6520222f7372762f7777772f6578616d706c652d636f2f736974652f736974655f636f64652e7079222c206c696e652033302c20696e20457874726163740a202020206966206e6f74206f732e706174682e657869737473286f732e706174682e6a6f696e28484f4d452c20226d656e6465642229293a207261697365205461736b747265654572726f7228226e6f20726f777322290a2020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020205e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e0a7461736b747265652e6572726f72732e5461736b747265654572726f723a206e6f20726f77730a');
INSERT INTO public.logs VALUES (6, 254, 329, '\x5b617474656d70742031206661696c65643a20c581c3b364c5ba20697320617761793b20612070726f6772616d2061736b656420666f722061206675727468657220617474656d70745d0a');
INSERT INTO public.page_sessions VALUES ('the digest of a session', 'the digest of a provider', 'ada', '["operators"]', 32472144000, 'Disabled Off.', 'Nothing was retried.');
INSERT INTO public.saved_schedules VALUES ('tenants/7/digest', 'Tenants/7/Digest', 'digest', '{"Command":"Mail","Schedule":"777600000s","Parameters":{"to":"tenant 7"}}', '["777600000s", null, null]', NULL, 1798899366.8920157, 1798899366.8920157, 746);
INSERT INTO public.schedules VALUES ('29e1b845b115', 'master:/sitecore/system/tasks/schedules/extract', 'master:/sitecore/system/tasks/schedules/extract', 'Extract', 'f4d0683908ac282426b92c8c629f22f2', '{"status":"active","schedule":null,"zone":"UTC","holidays":null,"on_holiday":"skip"}', NULL, NULL, '{"kind":"schedule","type":"site_code","method":"Extract","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Extract","database":"master","file":"system/Tasks/Schedules/Extract.yaml","writable":true,"fields":{"Command":"Extract"}},"command":{"path":"/sitecore/system/Tasks/Commands/Extract","database":"master","file":"system/Tasks/Commands/Extract.yaml","writable":true,"fields":{"Type":"site_code","Method":"Extract"}}}', NULL, 'c06083c8556cec57', 'e8fcdab3e9d00329');
INSERT INTO public.schedules VALUES ('29e1b845b116', 'master:/sitecore/system/tasks/schedules/load', 'master:/sitecore/system/tasks/schedules/load', 'Load', '1df7d840a3853218bddeb2c7036a30ba', '{"status":"active","schedule":null,"zone":"UTC","holidays":null,"on_holiday":"skip"}', NULL, NULL, '{"kind":"schedule","type":"site_code","method":"Load","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Load","database":"master","file":"system/Tasks/Schedules/Load.yaml","writable":true,"fields":{"Command":"Load","After":"Extract"}},"command":{"path":"/sitecore/system/Tasks/Commands/Load","database":"master","file":"system/Tasks/Commands/Load.yaml","writable":true,"fields":{"Type":"site_code","Method":"Load"}}}', NULL, 'fd3887e53151a3a0', '2d0775ac884a524a');
INSERT INTO public.schedules VALUES ('29e1b845b117', 'master:/sitecore/system/tasks/schedules/mail', 'master:/sitecore/system/tasks/schedules/mail', 'Mail', 'df9a1be3589fff96647c2f43e335d3e9', '{"status":"active","schedule":null,"zone":"UTC","holidays":null,"on_holiday":"skip"}', NULL, NULL, '{"kind":"schedule","type":"site_code","method":"Mail","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Mail","database":"master","file":"system/Tasks/Schedules/Mail.yaml","writable":true,"fields":{"Command":"Mail"}},"command":{"path":"/sitecore/system/Tasks/Commands/Mail","database":"master","file":"system/Tasks/Commands/Mail.yaml","writable":true,"fields":{"Type":"site_code","Method":"Mail"}}}', NULL, 'b0743ffbe06dd78b', '7b9f39e1bc531dc1');
INSERT INTO public.schedules VALUES ('29e1b845b119', 'master:/sitecore/system/tasks/schedules/orders', 'master:/sitecore/system/tasks/schedules/orders', 'Orders', 'f0dc90a6318c6d04966f436087af65f3', '{"status":"active","schedule":null,"zone":"UTC","holidays":null,"on_holiday":"skip"}', NULL, NULL, '{"kind":"consumer","type":"site_code","method":"Orders","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Orders","database":"master","file":"system/Tasks/Schedules/Orders.yaml","writable":true,"fields":{"Command":"Orders","Schedule":"on arrival","Work item type":"order"}},"command":{"path":"/sitecore/system/Tasks/Commands/Orders","database":"master","file":"system/Tasks/Commands/Orders.yaml","writable":true,"fields":{"Type":"site_code","Method":"Orders"}},"work":"order"}', NULL, '9f13ccda9f4258f9', '9058d4fe6d7d83fb');
INSERT INTO public.schedules VALUES ('29e1b845b118', 'master:/sitecore/system/tasks/schedules/off', 'master:/sitecore/system/tasks/schedules/off', 'Off', 'ba04c706b45f0bea30ddab8d5aed3fe1', '{"status":"disabled","schedule":"0 0 29 2 *","zone":"UTC","holidays":null,"on_holiday":"skip"}', NULL, NULL, '{"kind":"schedule","type":"site_code","method":"record","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Off","database":"master","file":"system/Tasks/Schedules/Off.yaml","writable":true,"fields":{"Command":"Record","Schedule":"0 0 29 2 *"}},"command":{"path":"/sitecore/system/Tasks/Commands/Record","database":"master","file":"system/Tasks/Commands/Record.yaml","writable":true,"fields":{"Type":"site_code","Method":"record"}}}', NULL, '9afc033fe1ddcacf', 'f86fc89cdc2158d1');
INSERT INTO public.schedules VALUES ('a84c8f2ca96c', 'master:/sitecore/system/tasks/schedules/tenants/7/digest', 'master:/sitecore/system/tasks/schedules/tenants/7/digest', 'Digest', 'saved:1b1ad44a88553bf60d4a5928a195f252', '{"status":"active","schedule":"777600000s","zone":"UTC","holidays":null,"on_holiday":"skip"}', NULL, NULL, '{"kind":"schedule","type":"site_code","method":"Mail","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Tenants/7/Digest","database":"master","file":"saved:tenants/7/digest","writable":false,"fields":{"Command":"Mail","Schedule":"777600000s","Parameters":{"to":"tenant 7"}}},"command":{"path":"/sitecore/system/Tasks/Commands/Mail","database":"master","file":"system/Tasks/Commands/Mail.yaml","writable":true,"fields":{"Type":"site_code","Method":"Mail"}},"parameters":[{"to":"tenant 7"}]}', NULL, '830905e1395b5374', NULL);
INSERT INTO public.schedules VALUES ('766203457abe', 'master:/sitecore/system/tasks/schedules/ticks', 'master:/sitecore/system/tasks/schedules/ticks', 'Ticks', '51f7471810d98d2988edcf68a8849f8a', '{"status":"active","schedule":"2s","zone":"UTC","holidays":null,"on_holiday":"skip"}', NULL, NULL, '{"kind":"schedule","type":"site_code","method":"Ticks","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Ticks","database":"master","file":"system/Tasks/Schedules/Ticks.yaml","writable":true,"fields":{"Command":"Ticks","Schedule":"2s","Catch up":"none"}},"command":{"path":"/sitecore/system/Tasks/Commands/Ticks","database":"master","file":"system/Tasks/Commands/Ticks.yaml","writable":true,"fields":{"Type":"site_code","Method":"Ticks"}}}', NULL, '3e7e4a9510c5bfb2', '10576ab4911f60db');
INSERT INTO public.sent_forms VALUES ('the digest of a session', 'a form', 1798899378.423073, 'Disabled Off.', '/schedules');
INSERT INTO public.switches VALUES ('29e1b845b118', false, 1798899366.721468, 3, NULL, false, 1798899366.721468, '[[1798899361.689179, 1798899364.838377]]');
INSERT INTO public.tasktree_format VALUES ('0003');
INSERT INTO public.token_jobs VALUES (18, 'shop');
INSERT INTO public.work_items VALUES (1, 'order', NULL, 'waiting', 1798899378.714585, NULL, 0, NULL, NULL, NULL, '1', NULL);
SELECT pg_catalog.setval('public.audit_id_seq', 7, true);
SELECT pg_catalog.setval('public.changes_id_seq', 10, true);
SELECT pg_catalog.setval('public.job_numbers', 18, true);
SELECT pg_catalog.setval('public.ordinal_numbers', 10, true);
SELECT pg_catalog.setval('public.outbox_id_seq', 2, true);
SELECT pg_catalog.setval('public.work_items_id_seq', 1, true);
ALTER TABLE ONLY public.agents
    ADD CONSTRAINT agents_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.alarms
    ADD CONSTRAINT alarms_pkey PRIMARY KEY (series, slot, kind);
ALTER TABLE ONLY public.api_requests
    ADD CONSTRAINT api_requests_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.api_tokens
    ADD CONSTRAINT api_tokens_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.changes
    ADD CONSTRAINT changes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.counters
    ADD CONSTRAINT counters_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.cursors
    ADD CONSTRAINT cursors_pkey PRIMARY KEY (series);
ALTER TABLE ONLY public.drains
    ADD CONSTRAINT drains_pkey PRIMARY KEY (server);
ALTER TABLE ONLY public.features
    ADD CONSTRAINT features_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.links
    ADD CONSTRAINT links_pkey PRIMARY KEY (job, name, upstream);
ALTER TABLE ONLY public.logs
    ADD CONSTRAINT logs_pkey PRIMARY KEY (job, start);
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.page_sessions
    ADD CONSTRAINT page_sessions_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.pools
    ADD CONSTRAINT pools_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.saved_schedules
    ADD CONSTRAINT saved_schedules_pkey PRIMARY KEY (place);
ALTER TABLE ONLY public.schedules
    ADD CONSTRAINT schedules_key_key UNIQUE (key);
ALTER TABLE ONLY public.schedules
    ADD CONSTRAINT schedules_pkey PRIMARY KEY (series);
ALTER TABLE ONLY public.sent_forms
    ADD CONSTRAINT sent_forms_pkey PRIMARY KEY (session, fingerprint);
ALTER TABLE ONLY public.switches
    ADD CONSTRAINT switches_pkey PRIMARY KEY (target);
ALTER TABLE ONLY public.tasktree_format
    ADD CONSTRAINT tasktree_format_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.token_jobs
    ADD CONSTRAINT token_jobs_pkey PRIMARY KEY (job, token);
ALTER TABLE ONLY public.work_items
    ADD CONSTRAINT work_items_pkey PRIMARY KEY (id);
CREATE INDEX history_by_key ON public.jobs USING btree (key, created) WHERE ((key IS NOT NULL) AND (created > (0)::double precision));
CREATE INDEX history_by_outcome ON public.jobs USING btree (outcome, ordinal) WHERE (outcome <> 'succeeded'::text);
CREATE INDEX history_by_series ON public.jobs USING btree (series, ordinal) WHERE (ordinal IS NOT NULL);
CREATE INDEX history_in_order ON public.jobs USING btree (ordinal) WHERE ((ordinal IS NOT NULL) AND (stage IS NULL));
CREATE INDEX history_of_long_jobs ON public.jobs USING btree (ended) WHERE ((ordinal IS NOT NULL) AND ((ended - started) >= (1)::double precision));
CREATE INDEX history_of_other_endings ON public.jobs USING btree (series, due) WHERE ((outcome <> 'succeeded'::text) AND (due IS NOT NULL));
CREATE INDEX history_of_runs_by_hand ON public.jobs USING btree (series, created) WHERE ((outcome = 'succeeded'::text) AND (source = 'manual'::text));
CREATE INDEX history_of_stretches ON public.jobs USING btree (last_due) WHERE (last_due IS NOT NULL);
CREATE INDEX history_of_successes ON public.jobs USING btree (series, due, id) WHERE ((outcome = 'succeeded'::text) AND (schedule IS NOT NULL));
CREATE INDEX ix_agents_stopped ON public.agents USING btree (stopped);
CREATE INDEX ix_changes_series ON public.changes USING btree (series);
CREATE INDEX ix_links_upstream ON public.links USING btree (upstream);
CREATE INDEX ix_saved_schedules_name ON public.saved_schedules USING btree (name);
CREATE INDEX ix_saved_schedules_revision ON public.saved_schedules USING btree (revision);
CREATE INDEX ix_schedules_digest ON public.schedules USING btree (digest);
CREATE INDEX ix_schedules_likeness ON public.schedules USING btree (likeness);
CREATE INDEX ix_schedules_place ON public.schedules USING btree (place);
CREATE INDEX jobs_by_expiry ON public.jobs USING btree (((
CASE
    WHEN (asked_again > ready_at) THEN asked_again
    ELSE ready_at
END + expires))) WHERE ((expires IS NOT NULL) AND (stage = ANY (ARRAY['-2'::integer, 1, 2, 3])) AND (attempt = 1) AND (cause IS NULL) AND (source <> 'backfill'::text));
CREATE INDEX jobs_by_key ON public.jobs USING btree (key, stage) WHERE ((key IS NOT NULL) AND (stage IS NOT NULL));
CREATE INDEX jobs_by_mutex ON public.jobs USING btree (mutex, stage, sync, pinned, priority DESC, ready_at, id) WHERE ((stage IS NOT NULL) AND (mutex IS NOT NULL));
CREATE INDEX jobs_by_pool ON public.jobs USING btree (pool, stage, sync, pinned, priority DESC, ready_at, id) WHERE ((stage IS NOT NULL) AND (pool IS NOT NULL));
CREATE INDEX jobs_by_result_id ON public.jobs USING btree (result_id) WHERE (result_id IS NOT NULL);
CREATE INDEX jobs_by_series ON public.jobs USING btree (series, slot, stage, priority DESC, id) WHERE (stage IS NOT NULL);
CREATE INDEX jobs_by_server ON public.jobs USING btree (pinned) WHERE ((stage IS NOT NULL) AND (pinned IS NOT NULL));
CREATE INDEX jobs_by_time ON public.jobs USING btree (priority, ready_at, id) WHERE (stage = 0);
CREATE INDEX jobs_by_turn ON public.jobs USING btree (stage, sync, priority DESC, ready_at, id) WHERE (stage >= 3);
CREATE INDEX jobs_owed ON public.jobs USING btree (task, source, judgement, slot, outcome, skips, ended, id, stage) WHERE ((stage IS NULL) AND (judgement = ANY (ARRAY['failing'::text, 'owed'::text])));
CREATE INDEX jobs_parked ON public.jobs USING btree (series, priority DESC, id) WHERE (stage = '-2'::integer);
CREATE INDEX jobs_run_again ON public.jobs USING btree (id) WHERE ((stage IS NOT NULL) AND (earlier_ending IS NOT NULL));
CREATE INDEX jobs_with_arrears ON public.jobs USING btree (series, slot, stage, id) WHERE ((stage IS NOT NULL) AND (arrears IS NOT NULL));
CREATE INDEX outbox_by_turn ON public.outbox USING btree (kind, id);
CREATE INDEX work_by_job ON public.work_items USING btree (job) WHERE (job IS NOT NULL);
CREATE INDEX work_by_key ON public.work_items USING btree (type, key) WHERE (key IS NOT NULL);
CREATE INDEX work_by_time ON public.work_items USING btree (type, deliver_at, id) WHERE (state = 'delayed'::text);
CREATE INDEX work_by_turn ON public.work_items USING btree (type, state, id);
INSERT INTO public.procrastinate_jobs (id, queue_name, task_name, priority, lock, queueing_lock, args, status, scheduled_at, attempts, abort_requested, worker_id) VALUES (11, 'tasktree-any-async', 'tasktree.job', 4, NULL, NULL, '{"jobs": [6]}', 'todo', NULL, 0, false, NULL);
SELECT pg_catalog.setval('public.procrastinate_jobs_id_seq', 11, true);
