//! Tercet, through its public API and with its default settings, but for `Idle::Spin` in the rows that spin.

use anyhow::Result;
use tercet::{ConcurrentPublisher, Idle, Publisher, Subscriber};

use crate::job::Job;
use crate::link::{AsyncReceiver, AsyncSender, Link, Receiver, Sender, Transport};
use crate::outcome::Outcome;
use crate::row::Row;
use crate::workload;

pub fn run(job: &Job) -> Result<Outcome> {
    match job.row {
        Row::Concurrent { .. } => workload::run_concurrent(job, &Concurrent),
        row if row.is_async() => workload::run_async(job, &Exclusive),
        _ => workload::run(job, &Exclusive),
    }
}

/// Both publishers have the same methods, but no trait in common.
macro_rules! transport {
    ($name:ident, $publisher:ty, $open:ident) => {
        struct $name;

        impl Transport for $name {
            type Sender = $publisher;
            type Receiver = Subscriber;

            #[allow(unused_mut, reason = "only one of the publishers needs it")]
            fn sender(&self, link: &Link) -> Result<$publisher> {
                let mut publisher = Publisher::builder(link.name).dir(link.dir).$open()?;
                publisher.wait_for_subscribers(1)?;
                Ok(publisher)
            }

            fn receiver(&self, link: &Link) -> Result<Subscriber> {
                subscribe(link)
            }
        }

        impl Sender for $publisher {
            #[inline(always)]
            fn claim(&mut self, len: usize, fill: impl FnOnce(&mut [u8])) -> Result<()> {
                let mut claim = <$publisher>::claim(self, len)?;
                fill(&mut claim);
                claim.commit();
                Ok(())
            }

            #[inline(always)]
            fn send(&mut self, message: &[u8]) -> Result<()> {
                <$publisher>::send(self, message)?;
                Ok(())
            }
        }
    };
}

transport!(Exclusive, Publisher, open);
transport!(Concurrent, ConcurrentPublisher, open_concurrent);

fn subscribe(link: &Link) -> Result<Subscriber> {
    let mut builder = Subscriber::builder(link.name).dir(link.dir);
    if link.row.spins() {
        builder = builder.idle(Idle::Spin);
    }
    Ok(builder.open()?)
}

impl Receiver for Subscriber {
    #[inline(always)]
    fn poll(&mut self, limit: usize, mut handle: impl FnMut(&[u8])) -> Result<usize> {
        let count = Subscriber::poll(self, limit, |message| handle(&message))?;
        if count == 0 {
            self.wait()?;
        }
        Ok(count)
    }

    #[inline(always)]
    fn recv(&mut self, mut handle: impl FnMut(&[u8])) -> Result<()> {
        handle(&Subscriber::recv(self)?);
        Ok(())
    }
}

impl AsyncSender for Publisher {
    #[inline(always)]
    async fn send(&mut self, message: &[u8]) -> Result<()> {
        self.send_async(message).await?;
        Ok(())
    }
}

impl AsyncReceiver for Subscriber {
    #[inline(always)]
    async fn recv(&mut self, mut handle: impl FnMut(&[u8])) -> Result<()> {
        handle(&self.recv_async().await?);
        Ok(())
    }
}
