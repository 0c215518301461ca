BEGIN TRANSACTION;
CREATE TABLE agents (
	id TEXT NOT NULL, 
	server TEXT NOT NULL, 
	pid INTEGER NOT NULL, 
	boot TEXT NOT NULL, 
	role TEXT NOT NULL, 
	plans BOOLEAN NOT NULL, 
	workers INTEGER NOT NULL, 
	started DOUBLE NOT NULL, 
	seen DOUBLE NOT NULL, 
	stopped DOUBLE, 
	lease DOUBLE NOT NULL, 
	tree TEXT, 
	leads BOOLEAN, 
	tags TEXT, 
	problem TEXT, 
	stopping DOUBLE, 
	PRIMARY KEY (id)
);
INSERT INTO "agents" VALUES('372a018c91ba5080','web-1',7845,'00000000-0000-0000-0000-000000000000','service',0,8,1.79889933758722019192e+09,1.79889935102908158303e+09,NULL,20.0,'70e2484e4be7',NULL,NULL,NULL,1.79889935102875542639e+09);
CREATE TABLE alarms (
	series TEXT NOT NULL, 
	slot TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	since DOUBLE, 
	seen DOUBLE, 
	told DOUBLE, 
	job BIGINT, 
	message TEXT, 
	PRIMARY KEY (series, slot, kind)
);
INSERT INTO "alarms" VALUES('0c8c2f37d18e','','failing',1.79889934725209879877e+09,1.79889934725209879877e+09,NULL,7,NULL);
CREATE TABLE api_requests (
	digest TEXT NOT NULL, 
	first DOUBLE NOT NULL, 
	reserved DOUBLE NOT NULL, 
	job BIGINT, 
	added_work TEXT, 
	PRIMARY KEY (digest)
);
INSERT INTO "api_requests" VALUES('9bd14fffde90bc7e811ceb5c87010d164e9f93a2099e809d77964038b5d07762',1.79889935120802593225e+09,1.79889935120802593225e+09,18,NULL);
INSERT INTO "api_requests" VALUES('bfe3aa38d4c68ac9a36b0b81debddbcf9151a11dae3141671aaefab68209a729',1.79889935124793553349e+09,1.79889935124793553349e+09,NULL,'["7b0f30b2bd55328dc4508d3486c527a381d1a2855242eeacfd45e856e772c132", [1]]');
CREATE TABLE api_tokens (
	digest TEXT NOT NULL, 
	name TEXT NOT NULL, 
	role TEXT NOT NULL, 
	only_names TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	created_by TEXT NOT NULL, 
	expires DOUBLE, 
	PRIMARY KEY (digest)
);
INSERT INTO "api_tokens" VALUES('4ba4fa6e5c42d92dfbaf6e063e3472cf9019023a2870ec0e421f1cd31e7bf483','shop','starter','["Mail"]',1.79889935118626832959e+09,'ada',32472144000.0);
CREATE TABLE audit (
	id INTEGER NOT NULL, 
	at DOUBLE NOT NULL, 
	who TEXT NOT NULL, 
	action TEXT NOT NULL, 
	target TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "audit" VALUES(1,1.79889933962961697574e+09,'ada','disable','/sitecore/system/Tasks/Schedules/Off');
INSERT INTO "audit" VALUES(2,1.79889934224405741687e+09,'ada','enable','/sitecore/system/Tasks/Schedules/Off');
INSERT INTO "audit" VALUES(3,1.79889934308211112026e+09,'ada','disable','/sitecore/system/Tasks/Schedules/Off');
INSERT INTO "audit" VALUES(4,1.79889934709135937687e+09,'ada','run','/sitecore/system/Tasks/Schedules/Extract');
INSERT INTO "audit" VALUES(5,1.79889934911802196505e+09,'ada','backfill','/sitecore/system/Tasks/Schedules/Ticks: 2 runs, due 2020-01-01 00:00 UTC to 2020-01-01 00:00:02 UTC');
INSERT INTO "audit" VALUES(6,1.79889935123852086071e+09,'token shop','start','Mail (job 1fe68f0aee)');
INSERT INTO "audit" VALUES(7,1.79889935124793553349e+09,'token shop','add work','1 work item: order');
CREATE TABLE changes (
	id INTEGER NOT NULL, 
	series TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	standing TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "changes" VALUES(1,'0c8c2f37d18e',1.79889933779698514941e+09,'{"status":"active","schedule":null,"zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO "changes" VALUES(2,'0c8c2f37d18f',1.79889933779698514941e+09,'{"status":"active","schedule":null,"zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO "changes" VALUES(3,'0c8c2f37d190',1.79889933779698514941e+09,'{"status":"active","schedule":null,"zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO "changes" VALUES(4,'0c8c2f37d191',1.79889933779698514941e+09,'{"status":"active","schedule":"0 0 29 2 *","zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO "changes" VALUES(5,'0c8c2f37d192',1.79889933779698514941e+09,'{"status":"active","schedule":null,"zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO "changes" VALUES(6,'0c8c2f37d191',1.79889933967124247557e+09,'{"status":"disabled","schedule":"0 0 29 2 *","zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO "changes" VALUES(7,'0c8c2f37d191',1.798899342276466608e+09,'{"status":"active","schedule":"0 0 29 2 *","zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO "changes" VALUES(8,'0c8c2f37d191',1.79889934310049080844e+09,'{"status":"disabled","schedule":"0 0 29 2 *","zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO "changes" VALUES(9,'349eead6568c',1.79889934411732816703e+09,'{"status":"active","schedule":"777600000s","zone":"UTC","holidays":null,"on_holiday":"skip"}');
INSERT INTO "changes" VALUES(10,'d12625bc59ad',1.79889934756685853007e+09,'{"status":"active","schedule":"2s","zone":"UTC","holidays":null,"on_holiday":"skip"}');
CREATE TABLE counters (
	name TEXT NOT NULL, 
	value BIGINT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "counters" VALUES('pruned',1798899338);
INSERT INTO "counters" VALUES('log bytes gone',0);
INSERT INTO "counters" VALUES('switch',3);
INSERT INTO "counters" VALUES('job',18);
INSERT INTO "counters" VALUES('log bytes written3a31e1f1',1167);
INSERT INTO "counters" VALUES('ordinal',9);
INSERT INTO "counters" VALUES('reopened',1);
CREATE TABLE cursors (
	series TEXT NOT NULL, 
	cursor TEXT NOT NULL, 
	stretches TEXT, 
	PRIMARY KEY (series)
);
INSERT INTO "cursors" VALUES('0c8c2f37d18e','{"done":1798899336,"fresh":true,"seen":1798899337}',NULL);
INSERT INTO "cursors" VALUES('0c8c2f37d190','{"done":1798899336,"fresh":true,"seen":1798899337}',NULL);
INSERT INTO "cursors" VALUES('0c8c2f37d191','{"done":1798899337,"seen":1798899342,"rule":3007878384,"disabled":true}',NULL);
INSERT INTO "cursors" VALUES('0c8c2f37d192','{"done":1798899336,"fresh":true,"seen":1798899337}',NULL);
INSERT INTO "cursors" VALUES('0c8c2f37d18f','{"done":1798899336,"fresh":true,"seen":1798899337}',NULL);
INSERT INTO "cursors" VALUES('349eead6568c','{"last_run":1798899343,"done":1798899343,"seen":1798899343,"rule":-1485672689}',NULL);
INSERT INTO "cursors" VALUES('d12625bc59ad','{"last_run":1798899351,"done":1798899351,"seen":1798899351,"rule":-3914894917}',NULL);
CREATE TABLE drains (
	server TEXT NOT NULL, 
	since DOUBLE, 
	resumed DOUBLE, 
	PRIMARY KEY (server)
);
CREATE TABLE features (
	name TEXT NOT NULL, 
	activated DOUBLE NOT NULL, 
	PRIMARY KEY (name)
);
CREATE TABLE jobs (
	id INTEGER NOT NULL, 
	series TEXT NOT NULL, 
	slot TEXT NOT NULL, 
	name TEXT NOT NULL, 
	category TEXT NOT NULL, 
	site TEXT, 
	schedule TEXT, 
	"database" TEXT, 
	source TEXT NOT NULL, 
	priority INTEGER NOT NULL, 
	sync BOOLEAN NOT NULL, 
	serial BOOLEAN NOT NULL, 
	mutex TEXT, 
	pinned TEXT, 
	policy TEXT NOT NULL, 
	due BIGINT, 
	previous BIGINT, 
	created DOUBLE NOT NULL, 
	ready_at DOUBLE NOT NULL, 
	stage INTEGER, 
	attempt INTEGER NOT NULL, 
	ordinal BIGINT, 
	agent TEXT, 
	server TEXT, 
	cancel BOOLEAN, 
	outcome TEXT, 
	cause TEXT, 
	started DOUBLE, 
	ended DOUBLE, 
	processed BIGINT, 
	total BIGINT, 
	skips BIGINT, 
	last_due BIGINT, 
	messages TEXT, 
	result TEXT, 
	spec TEXT, 
	pool TEXT, 
	unblocked DOUBLE, 
	waits TEXT, 
	awaits BIGINT, 
	cpu_seconds DOUBLE, 
	peak_memory BIGINT, 
	shown_result TEXT, 
	traceback TEXT, 
	overrides TEXT, 
	judgement TEXT, 
	task TEXT, 
	earlier_ending TEXT, 
	arrears TEXT, 
	"key" TEXT, 
	options TEXT, 
	expires DOUBLE, 
	asked_again DOUBLE, 
	result_id TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "jobs" VALUES(1,'job:done','','done','job',NULL,NULL,NULL,'api',2,0,1,NULL,NULL,'{"type":"site_code.job"}',NULL,NULL,1.79889934408847713465e+09,1.79889934408847713465e+09,NULL,1,1,'372a018c91ba5080','web-1',NULL,'succeeded',NULL,1.79889934416884303088e+09,1.79889934421074342723e+09,NULL,NULL,NULL,NULL,NULL,'"1.50"
"decimal"','{"kind":"job","type":"site_code.job","arguments":["done","1.50"],"types":{"0":{"1":"decimal"}},"secret_places":[0]}',NULL,1.79889934411732816703e+09,NULL,NULL,0.00827,1298432,'"1.50"',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(2,'349eead6568c','','Digest','schedule',NULL,'/sitecore/system/Tasks/Schedules/Tenants/7/Digest','master','schedule',2,1,1,NULL,NULL,'{"type":"site_code","method":"Mail"}',1798899343,NULL,1.79889934416954779625e+09,1798899343.0,NULL,1,2,'372a018c91ba5080','web-1',NULL,'succeeded',NULL,1.79889934419638514518e+09,1.7988993442750065327e+09,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.0079,1384448,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(3,'0c8c2f37d190','','Mail','schedule',NULL,'/sitecore/system/Tasks/Schedules/Mail','master','api',2,0,0,NULL,NULL,'{"type":"site_code","method":"Mail","unique_for":2592000000}',NULL,NULL,1.79889934429513168338e+09,1.79889934429513168338e+09,NULL,1,3,'372a018c91ba5080','web-1',NULL,'succeeded',NULL,1.79889934436919045443e+09,1.79889934437535142894e+09,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.000952,1384448,NULL,NULL,'[["once"],{},{},null,{},null,[0]]',NULL,NULL,NULL,NULL,'Mail
once','{"unique_for":2592000000}',NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(4,'job:owed','','owed','job',NULL,NULL,NULL,'api',2,0,1,NULL,NULL,'{"type":"site_code.fail"}',NULL,NULL,1.79889934439707446095e+09,1.79889934439707446095e+09,NULL,1,4,'372a018c91ba5080','web-1',NULL,'failed','{"code":"error","text":"Łódź is away","type":"tasktree.errors.TasktreeError","message":"Łódź is away"}',1.79889934442018270491e+09,1.79889934453569531437e+09,NULL,NULL,NULL,NULL,NULL,NULL,'{"kind":"job","type":"site_code.fail"}',NULL,1.79889934441009020807e+09,NULL,NULL,0.008072,1404928,NULL,'Traceback (most recent call last):
  File "/srv/www/example-co/site/site_code.py", line 28, in fail
    def fail(): raise TasktreeError("Łódź is away")
                ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
tasktree.errors.TasktreeError: Łódź is away
',NULL,'failing','type:site_code.fail',NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(5,'job:dismissed','','dismissed','job',NULL,NULL,NULL,'api',2,0,1,NULL,NULL,'{"type":"site_code.fail"}',NULL,NULL,1.79889934456913876538e+09,1.79889934456913876538e+09,NULL,1,5,'372a018c91ba5080','web-1',NULL,'failed','{"code":"error","text":"Łódź is away","type":"tasktree.errors.TasktreeError","message":"Łódź is away"}',1.79889934458574652668e+09,1.79889934465289521216e+09,NULL,NULL,NULL,NULL,NULL,NULL,'{"kind":"job","type":"site_code.fail"}',NULL,1.7988993445805587768e+09,NULL,NULL,0.007461,1404928,NULL,'Traceback (most recent call last):
  File "/srv/www/example-co/site/site_code.py", line 28, in fail
    def fail(): raise TasktreeError("Łódź is away")
                ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
tasktree.errors.TasktreeError: Łódź is away
',NULL,'dismissed','type:site_code.fail',NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(6,'job:retried','','retried','job',NULL,NULL,NULL,'api',2,0,1,NULL,NULL,'{"type":"site_code.fail"}',NULL,NULL,1.79889934468110585215e+09,1.79889935110090303416e+09,3,2,NULL,NULL,NULL,NULL,NULL,'{"code":"retry_by_hand","who":"a program"}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"kind":"job","type":"site_code.fail"}',NULL,1.79889935110090398795e+09,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'failing','type:site_code.fail','{"before": 2, "attempt": 1, "cause": "{\"code\":\"error\",\"text\":\"\u0141\u00f3d\u017a is away\",\"type\":\"tasktree.errors.TasktreeError\",\"message\":\"\u0141\u00f3d\u017a is away\"}", "priority": 2, "judgement": "failing", "arrears": null, "ordinal": 6, "outcome": "failed", "ended": 1798899344.8380518, "cancel": null, "waits": null, "unblocked": 1798899344.7005363, "agent": "372a018c91ba5080", "server": "web-1", "started": 1798899344.7083368, "processed": null, "total": null, "messages": null, "awaits": null, "cpu_seconds": 0.007711, "peak_memory": 1404928, "result": null, "shown_result": null, "traceback": "Traceback (most recent call last):\n  File \"/srv/www/example-co/site/site_code.py\", line 28, in fail\n    def fail(): raise TasktreeError(\"\u0141\u00f3d\u017a is away\")\n                ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\ntasktree.errors.TasktreeError: \u0141\u00f3d\u017a is away\n"}',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(7,'0c8c2f37d18e','','Extract','schedule',NULL,'/sitecore/system/Tasks/Schedules/Extract','master','manual',2,1,1,NULL,NULL,'{"type":"site_code","method":"Extract"}',NULL,NULL,1.79889934709135937687e+09,1.79889934709135937687e+09,NULL,1,7,'372a018c91ba5080','web-1',NULL,'failed','{"code":"error","text":"no rows","type":"tasktree.errors.TasktreeError","message":"no rows"}',1.7988993471557860374e+09,1.79889934725209879877e+09,NULL,NULL,NULL,NULL,NULL,NULL,'{"kind":"schedule","type":"site_code","method":"Extract","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Extract","database":"master","file":"system/Tasks/Schedules/Extract.yaml","writable":true,"fields":{"Command":"Extract"}},"command":{"path":"/sitecore/system/Tasks/Commands/Extract","database":"master","file":"system/Tasks/Commands/Extract.yaml","writable":true,"fields":{"Type":"site_code","Method":"Extract"}}}',NULL,1.7988993471435170174e+09,NULL,NULL,0.010109,1253376,NULL,'Traceback (most recent call last):
  File "/srv/www/example-co/site/site_code.py", line 30, in Extract
    if not os.path.exists(os.path.join(HOME, "mended")): raise TasktreeError("no rows")
                                                         ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
tasktree.errors.TasktreeError: no rows
',NULL,'failing','0c8c2f37d18e',NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(8,'d12625bc59ad','','Ticks','schedule',NULL,'/sitecore/system/Tasks/Schedules/Ticks','master','schedule',2,1,1,NULL,NULL,'{"type":"site_code","method":"Ticks"}',1798899347,NULL,1.79889934757700562474e+09,1798899347.0,NULL,1,8,'372a018c91ba5080','web-1',NULL,'succeeded',NULL,1798899347.58101,1.79889934762164139742e+09,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.011218,1384448,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(9,'d12625bc59ad','','Ticks','schedule',NULL,'/sitecore/system/Tasks/Schedules/Ticks','master','schedule',2,1,1,NULL,NULL,'{"type":"site_code","method":"Ticks"}',1798899349,1798899347,1.79889934900783467295e+09,1798899349.0,NULL,1,9,'372a018c91ba5080','web-1',NULL,'succeeded',NULL,1.7988993490524544716e+09,1.79889934905435681347e+09,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0.001074,1384448,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(10,'d12625bc59ad','','Ticks','schedule',NULL,'/sitecore/system/Tasks/Schedules/Ticks','master','backfill',2,1,1,NULL,NULL,'{"type":"site_code","method":"Ticks"}',1577836800,1577836798,1.79889934911802196505e+09,1.79889934911802196505e+09,5,1,NULL,'372a018c91ba5080','web-1',NULL,NULL,NULL,1.79889934918445754054e+09,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"kind":"schedule","type":"site_code","method":"Ticks","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Ticks","database":"master","file":"system/Tasks/Schedules/Ticks.yaml","writable":true,"fields":{"Command":"Ticks","Schedule":"2s","Catch up":"none"}},"command":{"path":"/sitecore/system/Tasks/Commands/Ticks","database":"master","file":"system/Tasks/Commands/Ticks.yaml","writable":true,"fields":{"Type":"site_code","Method":"Ticks"}}}',NULL,1.79889934918445754054e+09,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(11,'d12625bc59ad','','Ticks','schedule',NULL,'/sitecore/system/Tasks/Schedules/Ticks','master','backfill',2,1,1,NULL,NULL,'{"type":"site_code","method":"Ticks"}',1577836802,1577836800,1.79889934911802196505e+09,1.79889934911802196505e+09,1,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"kind":"schedule","type":"site_code","method":"Ticks","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Ticks","database":"master","file":"system/Tasks/Schedules/Ticks.yaml","writable":true,"fields":{"Command":"Ticks","Schedule":"2s","Catch up":"none"}},"command":{"path":"/sitecore/system/Tasks/Commands/Ticks","database":"master","file":"system/Tasks/Commands/Ticks.yaml","writable":true,"fields":{"Type":"site_code","Method":"Ticks"}}}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(12,'d12625bc59ad','','Ticks','schedule',NULL,'/sitecore/system/Tasks/Schedules/Ticks','master','schedule',2,1,1,NULL,NULL,'{"type":"site_code","method":"Ticks"}',1798899351,1798899349,1.798899351003462553e+09,1798899351.0,1,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'held',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(13,'0c8c2f37d190','','Mail','job',NULL,'Mail',NULL,'api',4,0,0,NULL,NULL,'{}',NULL,NULL,1.79889935114109373098e+09,32472144000.0,0,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'[["second"],{},{},null,{},null,[0]]',NULL,NULL,NULL,NULL,'Mail
later','{"priority":4,"expires":3600}',3600.0,32472144000.0,NULL);
INSERT INTO "jobs" VALUES(15,'job:queued','','queued','job',NULL,NULL,NULL,'api',2,0,1,NULL,NULL,'{"type":"site_code.job"}',NULL,NULL,1.79889935115590524671e+09,1.79889935115590524671e+09,0,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"kind":"job","type":"site_code.job","arguments":["queued","2027-01-02"],"types":{"0":{"1":"date"}},"secret_places":[0]}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(16,'job:after','','after','job',NULL,NULL,NULL,'api',2,0,1,NULL,NULL,'{"step":["allow","all",null],"type":"site_code.job"}',NULL,NULL,1.79889935116727495189e+09,1.79889935116727495189e+09,0,1,NULL,NULL,NULL,NULL,NULL,'{"code":"after","names":["job 454021de71"]}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"kind":"job","type":"site_code.job","arguments":["after"],"secret_places":[0]}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "jobs" VALUES(17,'job:from django','','from django','job',NULL,NULL,NULL,'api',2,0,1,NULL,NULL,'{"type":"site_code.job"}',NULL,NULL,1.79889935118371272091e+09,1.79889935118371272091e+09,0,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"kind":"job","type":"site_code.job","arguments":["from django"],"secret_places":[0]}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'0c1f6d1e-7a0b-4c56-9a37-5d3f1b2a4e68');
INSERT INTO "jobs" VALUES(18,'0c8c2f37d190','','Mail','job',NULL,'Mail',NULL,'api',2,0,0,NULL,NULL,'{}',NULL,NULL,1.79889935123359417912e+09,1.79889935123359417912e+09,0,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"to": "by token"}',NULL,NULL,NULL,NULL,'Mail
request 9bd14fffde90bc7e811ceb5c87010d16','{}',NULL,NULL,NULL);
CREATE TABLE links (
	job BIGINT NOT NULL, 
	name TEXT NOT NULL, 
	upstream BIGINT NOT NULL, 
	exact BOOLEAN NOT NULL, 
	always BOOLEAN NOT NULL, 
	PRIMARY KEY (job, name, upstream)
);
INSERT INTO "links" VALUES(16,'after[0]',15,1,1);
CREATE TABLE logs (
	job BIGINT NOT NULL, 
	start BIGINT NOT NULL, 
	stop BIGINT NOT NULL, 
	data BLOB NOT NULL, 
	PRIMARY KEY (job, start)
);
INSERT INTO "logs" VALUES(1,0,12,X'6C6F67206F6620646F6E650A');
INSERT INTO "logs" VALUES(4,0,254,X'54726163656261636B20286D6F737420726563656E742063616C6C206C617374293A0A202046696C6520222F7372762F7777772F6578616D706C652D636F2F736974652F736974655F636F64652E7079222C206C696E652032382C20696E206661696C0A20202020646566206661696C28293A207261697365205461736B747265654572726F722822C581C3B364C5BA206973206177617922290A202020202020202020202020202020205E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E0A7461736B747265652E6572726F72732E5461736B747265654572726F723A20C581C3B364C5BA20697320617761790A');
INSERT INTO "logs" VALUES(5,0,254,X'54726163656261636B20286D6F737420726563656E742063616C6C206C617374293A0A202046696C6520222F7372762F7777772F6578616D706C652D636F2F736974652F736974655F636F64652E7079222C206C696E652032382C20696E206661696C0A20202020646566206661696C28293A207261697365205461736B747265654572726F722822C581C3B364C5BA206973206177617922290A202020202020202020202020202020205E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E0A7461736B747265652E6572726F72732E5461736B747265654572726F723A20C581C3B364C5BA20697320617761790A');
INSERT INTO "logs" VALUES(6,0,254,X'54726163656261636B20286D6F737420726563656E742063616C6C206C617374293A0A202046696C6520222F7372762F7777772F6578616D706C652D636F2F736974652F736974655F636F64652E7079222C206C696E652032382C20696E206661696C0A20202020646566206661696C28293A207261697365205461736B747265654572726F722822C581C3B364C5BA206973206177617922290A202020202020202020202020202020205E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E0A7461736B747265652E6572726F72732E5461736B747265654572726F723A20C581C3B364C5BA20697320617761790A');
INSERT INTO "logs" VALUES(7,0,318,X'54726163656261636B20286D6F737420726563656E742063616C6C206C617374293A0A202046696C6520222F7372762F7777772F6578616D706C652D636F2F736974652F736974655F636F64652E7079222C206C696E652033302C20696E20457874726163740A202020206966206E6F74206F732E706174682E657869737473286F732E706174682E6A6F696E28484F4D452C20226D656E6465642229293A207261697365205461736B747265654572726F7228226E6F20726F777322290A2020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020205E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E5E0A7461736B747265652E6572726F72732E5461736B747265654572726F723A206E6F20726F77730A');
INSERT INTO "logs" VALUES(6,254,329,X'5B617474656D70742031206661696C65643A20C581C3B364C5BA20697320617761793B20612070726F6772616D2061736B656420666F722061206675727468657220617474656D70745D0A');
CREATE TABLE outbox (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	kind TEXT NOT NULL, 
	channel TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	not_before DOUBLE, 
	attempts INTEGER NOT NULL, 
	agent TEXT, 
	payload TEXT NOT NULL
);
CREATE TABLE page_sessions (
	digest TEXT NOT NULL, 
	means TEXT NOT NULL, 
	name TEXT NOT NULL, 
	memberships TEXT, 
	expires DOUBLE NOT NULL, 
	notice TEXT, 
	warning TEXT, 
	PRIMARY KEY (digest)
);
INSERT INTO "page_sessions" VALUES('the digest of a session','the digest of a provider','ada','["operators"]',32472144000.0,'Disabled Off.','Nothing was retried.');
CREATE TABLE pools (
	name TEXT NOT NULL, 
	size INTEGER NOT NULL, 
	PRIMARY KEY (name)
);
CREATE TABLE saved_schedules (
	place TEXT NOT NULL, 
	path TEXT NOT NULL, 
	name TEXT NOT NULL, 
	fields TEXT, 
	timing TEXT NOT NULL, 
	token TEXT, 
	created DOUBLE NOT NULL, 
	timed DOUBLE NOT NULL, 
	revision BIGINT NOT NULL, 
	PRIMARY KEY (place)
);
INSERT INTO "saved_schedules" VALUES('tenants/7/digest','Tenants/7/Digest','digest','{"Command":"Mail","Schedule":"777600000s","Parameters":{"to":"tenant 7"}}','["777600000s", null, null]',NULL,1.79889934328329420087e+09,1.79889934328329420087e+09,1);
CREATE TABLE schedules (
	series TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	place TEXT NOT NULL, 
	name TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	standing TEXT, 
	removed DOUBLE, 
	properties TEXT, 
	spec TEXT, 
	audience TEXT, 
	command TEXT, 
	likeness TEXT, 
	PRIMARY KEY (series), 
	UNIQUE ("key")
);
INSERT INTO "schedules" VALUES('0c8c2f37d18e','master:/sitecore/system/tasks/schedules/extract','master:/sitecore/system/tasks/schedules/extract','Extract','f4d0683908ac282426b92c8c629f22f2','{"status":"active","schedule":null,"zone":"UTC","holidays":null,"on_holiday":"skip"}',NULL,NULL,'{"kind":"schedule","type":"site_code","method":"Extract","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Extract","database":"master","file":"system/Tasks/Schedules/Extract.yaml","writable":true,"fields":{"Command":"Extract"}},"command":{"path":"/sitecore/system/Tasks/Commands/Extract","database":"master","file":"system/Tasks/Commands/Extract.yaml","writable":true,"fields":{"Type":"site_code","Method":"Extract"}}}',NULL,'c06083c8556cec57','e8fcdab3e9d00329');
INSERT INTO "schedules" VALUES('0c8c2f37d18f','master:/sitecore/system/tasks/schedules/load','master:/sitecore/system/tasks/schedules/load','Load','1df7d840a3853218bddeb2c7036a30ba','{"status":"active","schedule":null,"zone":"UTC","holidays":null,"on_holiday":"skip"}',NULL,NULL,'{"kind":"schedule","type":"site_code","method":"Load","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Load","database":"master","file":"system/Tasks/Schedules/Load.yaml","writable":true,"fields":{"Command":"Load","After":"Extract"}},"command":{"path":"/sitecore/system/Tasks/Commands/Load","database":"master","file":"system/Tasks/Commands/Load.yaml","writable":true,"fields":{"Type":"site_code","Method":"Load"}}}',NULL,'fd3887e53151a3a0','2d0775ac884a524a');
INSERT INTO "schedules" VALUES('0c8c2f37d190','master:/sitecore/system/tasks/schedules/mail','master:/sitecore/system/tasks/schedules/mail','Mail','df9a1be3589fff96647c2f43e335d3e9','{"status":"active","schedule":null,"zone":"UTC","holidays":null,"on_holiday":"skip"}',NULL,NULL,'{"kind":"schedule","type":"site_code","method":"Mail","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Mail","database":"master","file":"system/Tasks/Schedules/Mail.yaml","writable":true,"fields":{"Command":"Mail"}},"command":{"path":"/sitecore/system/Tasks/Commands/Mail","database":"master","file":"system/Tasks/Commands/Mail.yaml","writable":true,"fields":{"Type":"site_code","Method":"Mail"}}}',NULL,'b0743ffbe06dd78b','7b9f39e1bc531dc1');
INSERT INTO "schedules" VALUES('0c8c2f37d191','master:/sitecore/system/tasks/schedules/off','master:/sitecore/system/tasks/schedules/off','Off','ba04c706b45f0bea30ddab8d5aed3fe1','{"status":"disabled","schedule":"0 0 29 2 *","zone":"UTC","holidays":null,"on_holiday":"skip"}',NULL,NULL,'{"kind":"schedule","type":"site_code","method":"record","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Off","database":"master","file":"system/Tasks/Schedules/Off.yaml","writable":true,"fields":{"Command":"Record","Schedule":"0 0 29 2 *"}},"command":{"path":"/sitecore/system/Tasks/Commands/Record","database":"master","file":"system/Tasks/Commands/Record.yaml","writable":true,"fields":{"Type":"site_code","Method":"record"}}}',NULL,'9afc033fe1ddcacf','f86fc89cdc2158d1');
INSERT INTO "schedules" VALUES('0c8c2f37d192','master:/sitecore/system/tasks/schedules/orders','master:/sitecore/system/tasks/schedules/orders','Orders','f0dc90a6318c6d04966f436087af65f3','{"status":"active","schedule":null,"zone":"UTC","holidays":null,"on_holiday":"skip"}',NULL,NULL,'{"kind":"consumer","type":"site_code","method":"Orders","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Orders","database":"master","file":"system/Tasks/Schedules/Orders.yaml","writable":true,"fields":{"Command":"Orders","Schedule":"on arrival","Work item type":"order"}},"command":{"path":"/sitecore/system/Tasks/Commands/Orders","database":"master","file":"system/Tasks/Commands/Orders.yaml","writable":true,"fields":{"Type":"site_code","Method":"Orders"}},"work":"order"}',NULL,'9f13ccda9f4258f9','9058d4fe6d7d83fb');
INSERT INTO "schedules" VALUES('349eead6568c','master:/sitecore/system/tasks/schedules/tenants/7/digest','master:/sitecore/system/tasks/schedules/tenants/7/digest','Digest','saved:1b1ad44a88553bf60d4a5928a195f252','{"status":"active","schedule":"777600000s","zone":"UTC","holidays":null,"on_holiday":"skip"}',NULL,NULL,'{"kind":"schedule","type":"site_code","method":"Mail","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Tenants/7/Digest","database":"master","file":"saved:tenants/7/digest","writable":false,"fields":{"Command":"Mail","Schedule":"777600000s","Parameters":{"to":"tenant 7"}}},"command":{"path":"/sitecore/system/Tasks/Commands/Mail","database":"master","file":"system/Tasks/Commands/Mail.yaml","writable":true,"fields":{"Type":"site_code","Method":"Mail"}},"parameters":[{"to":"tenant 7"}]}',NULL,'830905e1395b5374',NULL);
INSERT INTO "schedules" VALUES('d12625bc59ad','master:/sitecore/system/tasks/schedules/ticks','master:/sitecore/system/tasks/schedules/ticks','Ticks','51f7471810d98d2988edcf68a8849f8a','{"status":"active","schedule":"2s","zone":"UTC","holidays":null,"on_holiday":"skip"}',NULL,NULL,'{"kind":"schedule","type":"site_code","method":"Ticks","database":"master","zone":"UTC","schedule":{"path":"/sitecore/system/Tasks/Schedules/Ticks","database":"master","file":"system/Tasks/Schedules/Ticks.yaml","writable":true,"fields":{"Command":"Ticks","Schedule":"2s","Catch up":"none"}},"command":{"path":"/sitecore/system/Tasks/Commands/Ticks","database":"master","file":"system/Tasks/Commands/Ticks.yaml","writable":true,"fields":{"Type":"site_code","Method":"Ticks"}}}',NULL,'3e7e4a9510c5bfb2','10576ab4911f60db');
CREATE TABLE sent_forms (
	session TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	sent DOUBLE NOT NULL, 
	notice TEXT, 
	location TEXT, 
	PRIMARY KEY (session, fingerprint)
);
INSERT INTO "sent_forms" VALUES('the digest of a session','a form',1.79889935118626832959e+09,'Disabled Off.','/schedules');
CREATE TABLE switches (
	target TEXT NOT NULL, 
	enabled BOOLEAN NOT NULL, 
	at DOUBLE NOT NULL, 
	revision BIGINT NOT NULL, 
	until DOUBLE, 
	by_folder BOOLEAN, 
	off_since DOUBLE, 
	earlier TEXT, 
	PRIMARY KEY (target)
);
INSERT INTO "switches" VALUES('0c8c2f37d191',0,1.79889934308211112026e+09,3,NULL,0,1.79889934308211112026e+09,'[[1798899339.629617, 1798899342.2440574]]');
CREATE TABLE tasktree_format (version_num VARCHAR(32) NOT NULL PRIMARY KEY);
INSERT INTO "tasktree_format" VALUES('0003');
CREATE TABLE token_jobs (
	job BIGINT NOT NULL, 
	token TEXT NOT NULL, 
	PRIMARY KEY (job, token)
);
INSERT INTO "token_jobs" VALUES(18,'shop');
CREATE TABLE work_items (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	type TEXT NOT NULL, 
	"key" TEXT, 
	state TEXT NOT NULL, 
	added DOUBLE NOT NULL, 
	deliver_at DOUBLE, 
	attempts INTEGER NOT NULL, 
	job BIGINT, 
	tried TEXT, 
	error TEXT, 
	payload TEXT NOT NULL, 
	suspect BOOLEAN
);
INSERT INTO "work_items" VALUES(1,'order',NULL,'waiting',1.79889935124793553349e+09,NULL,0,NULL,NULL,NULL,'1',NULL);
CREATE INDEX ix_schedules_likeness ON schedules (likeness);
CREATE INDEX ix_schedules_digest ON schedules (digest);
CREATE INDEX ix_schedules_place ON schedules (place);
CREATE INDEX ix_saved_schedules_name ON saved_schedules (name);
CREATE INDEX ix_saved_schedules_revision ON saved_schedules (revision);
CREATE INDEX ix_changes_series ON changes (series);
CREATE INDEX jobs_by_expiry ON jobs ((CASE WHEN asked_again > ready_at THEN asked_again ELSE ready_at END + expires)) WHERE expires IS NOT NULL AND stage IN (-2, 1, 2, 3) AND attempt = 1 AND cause IS NULL AND source <> 'backfill';
CREATE INDEX history_in_order ON jobs (ordinal) WHERE ordinal IS NOT NULL AND stage IS NULL;
CREATE INDEX jobs_with_arrears ON jobs (series, slot, stage, id) WHERE stage IS NOT NULL AND arrears IS NOT NULL;
CREATE INDEX jobs_by_key ON jobs ("key", stage) WHERE key IS NOT NULL AND stage IS NOT NULL;
CREATE INDEX jobs_by_mutex ON jobs (mutex, stage, sync, pinned, priority DESC, ready_at, id) WHERE stage IS NOT NULL AND mutex IS NOT NULL;
CREATE INDEX history_of_successes ON jobs (series, due, id) WHERE outcome = 'succeeded' AND schedule IS NOT NULL;
CREATE INDEX history_of_stretches ON jobs (last_due) WHERE last_due IS NOT NULL;
CREATE INDEX history_by_key ON jobs ("key", created) WHERE key IS NOT NULL AND created > 0;
CREATE INDEX history_of_long_jobs ON jobs (ended) WHERE ordinal IS NOT NULL AND ended - started >= 1;
CREATE INDEX jobs_run_again ON jobs (id) WHERE stage IS NOT NULL AND earlier_ending IS NOT NULL;
CREATE INDEX history_by_outcome ON jobs (outcome, ordinal) WHERE outcome <> 'succeeded';
CREATE INDEX jobs_by_series ON jobs (series, slot, stage, priority DESC, id) WHERE stage IS NOT NULL;
CREATE INDEX history_of_other_endings ON jobs (series, due) WHERE outcome <> 'succeeded' AND due IS NOT NULL;
CREATE INDEX jobs_by_server ON jobs (pinned) WHERE stage IS NOT NULL AND pinned IS NOT NULL;
CREATE INDEX jobs_owed ON jobs (task, source, judgement, slot, outcome, skips, ended, id, stage) WHERE stage IS NULL AND judgement IN ('failing', 'owed');
CREATE INDEX jobs_parked ON jobs (series, priority DESC, id) WHERE stage = -2;
CREATE INDEX jobs_by_time ON jobs (priority, ready_at, id) WHERE stage = 0;
CREATE INDEX jobs_by_turn ON jobs (stage, sync, priority DESC, ready_at, id) WHERE stage >= 3;
CREATE INDEX jobs_by_result_id ON jobs (result_id) WHERE result_id IS NOT NULL;
CREATE INDEX jobs_by_pool ON jobs (pool, stage, sync, pinned, priority DESC, ready_at, id) WHERE stage IS NOT NULL AND pool IS NOT NULL;
CREATE INDEX history_by_series ON jobs (series, ordinal) WHERE ordinal IS NOT NULL;
CREATE INDEX history_of_runs_by_hand ON jobs (series, created) WHERE outcome = 'succeeded' AND source = 'manual';
CREATE INDEX ix_links_upstream ON links (upstream);
CREATE INDEX ix_agents_stopped ON agents (stopped);
CREATE INDEX work_by_job ON work_items (job) WHERE job IS NOT NULL;
CREATE INDEX work_by_time ON work_items (type, deliver_at, id) WHERE state = 'delayed';
CREATE INDEX work_by_key ON work_items (type, "key") WHERE key IS NOT NULL;
CREATE INDEX work_by_turn ON work_items (type, state, id);
CREATE INDEX outbox_by_turn ON outbox (kind, id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('work_items',1);
COMMIT;
