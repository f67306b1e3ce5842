Name:           logonce
Version:        0.1.0
Release:        1%{?dist}
Summary:        Log shipper that puts every line into Elasticsearch once
Group:          System Environment/Daemons
License:        Apache-2.0
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc
BuildRequires:  make
BuildRequires:  pkgconfig(hiredis)
BuildRequires:  pkgconfig(jemalloc)
BuildRequires:  pkgconfig(libcjson)
BuildRequires:  pkgconfig(libcurl)
BuildRequires:  pkgconfig(libmicrohttpd)
BuildRequires:  pkgconfig(libpcre2-8)
BuildRequires:  pkgconfig(libsystemd)
BuildRequires:  pkgconfig(libxxhash)
BuildRequires:  pkgconfig(openssl)
BuildRequires:  pkgconfig(rdkafka) >= 2.0.2
BuildRequires:  pkgconfig(sqlite3)
BuildRequires:  pkgconfig(uuid)
BuildRequires:  pkgconfig(yaml-0.1)
BuildRequires:  pkgconfig(zlib)

# The programs load it only when metrics are turned on, so rpm does not find it.
%global http_library libmicrohttpd.so.12%[0%{?__isa_bits} == 32 ? "" : "()(64bit)"]

# Spelled out, since systemd's macros differ between distributions, and Debian's rpm has none.
%global unit_dir %{_prefix}/lib/systemd/system
%global users_dir %{_prefix}/lib/sysusers.d

%define add_user() \
echo 'u logonce-%1 - "logonce %1" /nonexistent' | systemd-sysusers --replace=%{users_dir}/logonce-%1.conf - \
%{nil}

%define stop_on_removal() \
if [ "$1" -eq 0 ] && [ -d /run/systemd/system ]; then \
    systemctl disable --now logonce-%1.service || : \
fi \
%{nil}

%define restart_on_upgrade() \
if [ -d /run/systemd/system ]; then \
    systemctl daemon-reload || : \
    [ "$1" -eq 0 ] || systemctl try-restart logonce-%1.service || : \
fi \
%{nil}

%define files_of() \
%%license LICENSE \
%%doc %{_datadir}/doc/logonce-%1 \
%{_bindir}/logonce-%1 \
%{unit_dir}/logonce-%1.service \
%{users_dir}/logonce-%1.conf \
%{_mandir}/man8/logonce-%1.8* \
%{_datadir}/bash-completion/completions/logonce-%1 \
%%dir %{_sysconfdir}/logonce \
%%dir %{_sysconfdir}/logonce/conf.d \
%%config(noreplace) %%attr(0640,root,logonce-%1) %{_sysconfdir}/logonce/%1.yaml \
%{nil}

%description
With logonce, every line written to a log file ends up in Elasticsearch once.

%package agent
Summary:        Log shipper that sends files to Kafka without losing a line
Group:          System Environment/Daemons
Requires:       %{http_library}
Requires(pre):  /usr/bin/systemd-sysusers

%description agent
The agent runs on each log host. It follows files through rotation,
truncation and compression, and sends their lines to Kafka.

%package sink
Summary:        Indexer that takes logs from Kafka to Elasticsearch, each line once
Group:          System Environment/Daemons
Requires:       %{http_library}
Requires(pre):  /usr/bin/systemd-sysusers

%description sink
The sink reads from Kafka, parses, and indexes into Elasticsearch or
OpenSearch. A ledger in Redis keeps lines from being indexed twice.

%prep
%autosetup

%build
%set_build_flags
%make_build

%install
%make_install PREFIX=%{_prefix} SYSCONFDIR=%{_sysconfdir} UNITDIR=%{unit_dir}
gzip -9n %{buildroot}%{_mandir}/man8/*.8
# Without a package for debug information, rpm would leave it in the programs.
%{!?_enable_debug_packages:%{__strip} %{buildroot}%{_bindir}/*}

%check
build/logonce-agent check --offline -c conf/agent.yaml
build/logonce-sink check --offline -c conf/sink.yaml

%pre agent
%add_user agent

%preun agent
%stop_on_removal agent

%postun agent
%restart_on_upgrade agent

%files agent
%files_of agent

%pre sink
%add_user sink

%preun sink
%stop_on_removal sink

%postun sink
%restart_on_upgrade sink

%files sink
%files_of sink

%changelog
* Sat Jan 02 2027 Logonce maintainers <maintainers@users.noreply.logonce.example> - 0.1.0-1
- First version.
